"""The organs that a template is learned from, and running a step on each of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from SRDSLib.core.errors import SRDSError
from SRDSLib.correspondence.target import Target

Run = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Member:
    """One organ of the sample, and its side if that is known."""

    target: Target
    side: str


def over(run: Run, step: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results of the items that the step can take. It raises only if it can take none."""
    outcomes = list(run(partial(_attempt, step), items))
    results = [outcome for outcome in outcomes if not isinstance(outcome, SRDSError)]
    if not results:
        raise outcomes[0]
    return results


def _attempt(step: Callable[[Item], Result], item: Item) -> Result | SRDSError:
    try:
        return step(item)
    except SRDSError as error:
        return error
