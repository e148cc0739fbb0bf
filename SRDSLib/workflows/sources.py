"""Where cases come from: files, or memory."""

import hashlib
import pickle
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from SRDSLib.core.case import Case
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.io.discovery import CaseFile, find_cases


@dataclass(frozen=True, eq=False)
class LoadedCase:
    """A case in memory, with the face of a `CaseFile`."""

    name: str
    subject: str
    group: str
    side: str
    case: Case
    paths: tuple[Path, ...] = ()

    def read(self, settings: Settings) -> Case:
        return self.case

    def digest(self) -> str:
        return hashlib.sha256(pickle.dumps(self.case.layers)).hexdigest()


Source = CaseFile | LoadedCase
Input = str | Path | Case | Source
Inputs = Input | Iterable[Input]


def find_sources(inputs: Inputs, settings: Settings) -> list[Source]:
    """The cases in files, folders and cohort tables, by name; then the others, as given."""
    given = (
        list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    )
    paths = [item for item in given if isinstance(item, str | Path)]
    sources: list[Source] = [*find_cases(paths, settings)] if paths else []
    for item in given:
        if isinstance(item, Case):
            sources.append(LoadedCase(item.name, item.subject, item.group, item.side, item))
        elif not isinstance(item, str | Path):
            sources.append(item)
    if not sources:
        raise SRDSError("There are no cases. Give a file, a folder or a cohort table.")
    name, count = Counter(source.name for source in sources).most_common(1)[0]
    if count > 1:
        raise SRDSError(f"{count} cases are called {name!r}. Give each its own name.")
    return sources
