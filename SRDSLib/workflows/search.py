"""Finding similar cases and assigning groups, for cases given as files, codes or in memory."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Generic, TypeVar

from SRDSLib.core.errors import SRDSError
from SRDSLib.io.files import first_bytes
from SRDSLib.io.model_file import ModelInput, as_model, load_codes
from SRDSLib.io.output import replacing
from SRDSLib.model.coders import Code, decode_shape
from SRDSLib.model.model import Model
from SRDSLib.model.search import (
    Assignment,
    Neighbour,
    check_top,
    classify_codes,
    rank_codes,
    search_code,
)
from SRDSLib.parallel.runner import Runner
from SRDSLib.workflows.cases import Input
from SRDSLib.workflows.cohort import Cohort
from SRDSLib.workflows.evaluate import fit_to_model
from SRDSLib.workflows.saving import write_rows

Row = TypeVar("Row", Neighbour, Assignment)
Searchable = Input | Mapping[str, Code]  # a path may also be a codes file
Searchables = Searchable | Iterable[Searchable]


@dataclass(frozen=True)
class Findings(Generic[Row]):
    """A table's `rows`, and (case, text) for each case that failed or is unlike the model's."""

    rows: tuple[Row, ...]
    failures: tuple[tuple[str, str], ...]
    warnings: tuple[tuple[str, str], ...]


@dataclass
class _Coded:
    codes: dict[str, Code] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def add(self, codes: Mapping[str, Code]) -> None:
        if twice := self.codes.keys() & codes.keys():
            raise SRDSError(f"Two cases are called {min(twice)!r}. Give each its own name.")
        self.codes |= codes


def similar(
    model: ModelInput,
    queries: Searchables,
    among: Searchables,
    *,
    top: int | None = None,
    runner: Runner | None = None,
    **options: Any,
) -> Findings[Neighbour]:
    """Rank the cases `among` by their distance in mm from each query; `top` keeps the nearest.

    `options` change the model's settings for reading.
    """
    check_top(top)
    model = as_model(model)
    asked, known = (_coded(model, cases, runner, options) for cases in (queries, among))
    rows = rank_codes(model, asked.codes, known.codes, top=top)
    failures = dict.fromkeys([*asked.failures.items(), *known.failures.items()])
    warnings = dict.fromkeys(_warnings(model, asked) + _warnings(model, known))
    return Findings(tuple(rows), tuple(failures), tuple(warnings))


def classify(
    model: ModelInput, inputs: Searchables, *, runner: Runner | None = None, **options: Any
) -> Findings[Assignment]:
    """Assign each case one of the groups that the model was trained with."""
    model = as_model(model)
    classify_codes(model, {})  # refuses a model without groups before any case is fitted
    coded = _coded(model, inputs, runner, options)
    rows = classify_codes(model, coded.codes)
    return Findings(tuple(rows), tuple(coded.failures.items()), _warnings(model, coded))


def search_codes(model: Model, cohort: Cohort) -> dict[str, Code]:
    """Codes full enough to compare, for cases that are in correspondence with the model."""
    return {
        case.name: search_code(
            model, *model.frame.separate(case.fit.coefficients, mirrored=case.fit.mirrored)
        )
        for case in cohort.cases
    }


def columns_of(row: type[Row]) -> list[str]:
    return [entry.name for entry in fields(row)]


def save_findings(findings: Findings[Row], path: str | Path) -> None:
    """Write the rows as CSV. An earlier file stays whole if this fails."""
    with replacing(Path(path)) as temporary:
        write_rows(temporary, columns_of(type(findings.rows[0])), map(asdict, findings.rows))


def _coded(
    model: Model, inputs: Searchables, runner: Runner | None, options: Mapping[str, Any]
) -> _Coded:
    several = isinstance(inputs, Iterable) and not isinstance(inputs, str | Mapping)
    given: Any = inputs if several else [inputs]
    coded, cases = _Coded(), []
    for item in given:
        if isinstance(item, Mapping):
            coded.add(item)
        elif isinstance(item, str | Path) and _is_codes_file(Path(item)):
            coded.add(load_codes(item, model))
        else:
            cases.append(item)
    if cases or not coded.codes:
        cohort = fit_to_model(model, cases, runner or Runner(), options)
        coded.add(search_codes(model, cohort))
        coded.failures = cohort.failures
    return coded


def _is_codes_file(path: Path) -> bool:
    return path.suffix.lower() == ".npz" or (path.is_file() and _starts_as_zip(path))


def _starts_as_zip(path: Path) -> bool:
    with suppress(OSError):  # an unreadable file fails later, as a case
        return first_bytes(path, 4) == b"PK\x03\x04"
    return False


def _warnings(model: Model, coded: _Coded) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name, warning)
        for name, code in coded.codes.items()
        for warning in model.novelty.judge(decode_shape(model, code), code.pose.scale).warnings
    )
