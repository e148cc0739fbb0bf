"""The study that `fit` leaves in its folder."""

from pathlib import Path

from SRDSLib.core.errors import SRDSError, message_from_json, message_to_json
from SRDSLib.core.settings import Settings
from SRDSLib.correspondence.template import Template
from SRDSLib.harmonics.basis import harmonic_count
from SRDSLib.io.archive import reading_archive, require, write_archive
from SRDSLib.statistics.study import Study

STUDY_FILE = "study.npz"
_TEMPLATE = "template_"


def save_study(study: Study, path: str | Path) -> None:
    """Write a study to one file."""
    header = {
        "settings": study.settings.as_dict(),
        "layer_names": study.layer_names,
        "names": study.names,
        "digests": study.digests,
        "columns": study.columns,
        "left_out": {name: message_to_json(cause) for name, cause in study.left_out.items()},
        "ok": study.ok,
        "notes": [message_to_json(note) for note in study.notes],
    }
    arrays = {_TEMPLATE + name: array for name, array in study.template.to_arrays().items()}
    arrays |= {"coefficients": study.coefficients, "mirrored": study.mirrored}
    write_archive(Path(path), "study", header, arrays)


def load_study(path: str | Path) -> Study:
    """Open the study in a folder that `fit` wrote, or that folder's study.npz."""
    path = Path(path)
    if path.is_dir() and not (path := path / STUDY_FILE).exists():
        raise SRDSError(f"{path.parent} holds no study. Give a folder that `fit` wrote.")
    with reading_archive(path, "study") as (header, arrays):
        template = {n.removeprefix(_TEMPLATE): a for n, a in arrays.items() if _TEMPLATE in n}
        study = Study(
            settings=Settings(**header["settings"]),
            template=Template.from_arrays(template),
            layer_names=tuple(header["layer_names"]),
            names=tuple(header["names"]),
            digests=tuple(header["digests"]),
            coefficients=arrays["coefficients"],
            mirrored=arrays["mirrored"].astype(bool),
            columns={title: tuple(cells) for title, cells in header["columns"].items()},
            left_out={name: message_from_json(c) for name, c in header["left_out"].items()},
            ok=bool(header["ok"]),
            notes=tuple(map(message_from_json, header["notes"])),
        )
        count, harmonics = len(study.names), harmonic_count(int(study.settings.degree))
        lengths = {len(each) for each in (study.digests, study.mirrored, *study.columns.values())}
        shape = (count, len(study.layer_names), harmonics, 3)
        require(lengths == {count} and study.coefficients.shape == shape, "its parts disagree")
        return study
