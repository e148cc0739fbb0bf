"""What `compare` is asked, with its defaults and ranges: the command and the module read these."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from SRDSLib.core.errors import Option, SRDSError

Names = str | Sequence[str]

MEASURES = ("shape", "thickness", "position")
DEFAULT_PERMUTATIONS = 10_000
_FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS = 99, 1_000_000


@dataclass(frozen=True)
class Question:
    """Whether the `measure` depends on the columns to `test`, beside those to `adjust` for."""

    test: list[str]
    adjust: list[str]
    measure: str = MEASURES[0]
    permutations: int = DEFAULT_PERMUTATIONS

    def __post_init__(self) -> None:
        if not self.test:
            raise SRDSError("Name a column in ", Option("test"), ".")
        if self.measure not in MEASURES:
            choices = " or ".join(MEASURES)
            raise SRDSError(Option("measure"), f" cannot be {self.measure!r}. Use {choices}.")
        low, count, high = _FEWEST_PERMUTATIONS, self.permutations, _MOST_PERMUTATIONS
        if not (isinstance(count, Integral) and low <= count <= high):
            raise SRDSError(
                Option("permutations"),
                f" cannot be {count}. Use a whole number from {low} to {high}.",
            )


def listed(names: Names) -> list[str]:
    """Column names from a list, or from text with commas."""
    parts = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in parts if name.strip()))
