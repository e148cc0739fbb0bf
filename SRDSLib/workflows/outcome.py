"""The results of a run that had both training and test cases."""

from dataclasses import dataclass, replace

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.workflows.results import CaseResult, Results


@dataclass(frozen=True, eq=False)
class Outcome:
    """Every case's result under the `asked` settings, and the names of the training cases."""

    asked: Settings
    results: Results
    training: frozenset[str]

    @property
    def judged(self) -> Results:
        """The test cases, or the training cases if no other could be measured."""
        tests = tuple(case for case in self.results.cases if case.name not in self.training)
        return (
            replace(self.results, cases=tests) if any(c.surfaces for c in tests) else self.results
        )

    @property
    def colour_limit(self) -> float:
        """A round top for the colour scale, which one bad case cannot wash out."""
        errors = self.judged.values("hausdorff_mm")
        return scale_top(min(errors.max(), 2 * np.median(errors)))

    def case(self, name: str) -> CaseResult | None:
        return next((case for case in self.results.cases if case.name == name), None)


def scale_top(millimetres: float) -> float:
    """The next value above that divides into five round steps."""
    least = max(millimetres, 0.1)
    tops = 10 ** np.floor(np.log10(least)) * np.array([1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10])
    return round(float(tops[tops >= least][0]), 6)
