"""A case on disk, not yet read."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from SRDSLib.core.case import ONLY_LAYER, Case, Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Surface
from SRDSLib.io.files import MESH_SUFFIXES, reading, suffix_of
from SRDSLib.io.labels import LabelMap, Role
from SRDSLib.io.meshes import read_mesh
from SRDSLib.io.sidecars import data_file
from SRDSLib.io.spharm import read_coef_surface
from SRDSLib.io.volumes import open_volume
from SRDSLib.io.vtk_files import is_vtk_image

_COLUMN_HINT = " If the column {!r} holds scans and not a wall, call it 'image'."


@dataclass(frozen=True)
class CaseFile:
    """One file, or one for each of `layer_names`; `frame` picks from a four-dimensional image.

    `problem` is why it cannot be read, where that is known beforehand.
    """

    name: str
    paths: tuple[Path, ...]
    layer_names: tuple[str, ...] = (ONLY_LAYER,)
    frame: int = 0
    subject: str = ""
    group: str = ""
    side: str = ""
    problem: str = ""

    def read(self, settings: Settings) -> Case:
        """Its masks, cropped, or its meshes. Labels and thresholds do not apply to a mesh."""
        if self.problem:
            raise SRDSError(self.problem)
        sources = self._sources(settings)
        label_maps: dict[Path, LabelMap] = {}
        layers: dict[str, Mask | Surface] = {}
        for name, (path, labels) in sources.items():
            own_file = sum(path == other for other, _ in sources.values()) == 1
            if is_mesh(path):
                layers[name] = _read_surface(path, settings, own_file)
                continue
            with reading(path):
                if path not in label_maps:
                    label_maps[path] = LabelMap(open_volume(path), self.frame, settings.threshold)
                if not own_file and not label_maps[path].holds_labels():
                    raise SRDSError("it has no labels to tell the layers by. Give the label map.")
                role: Role = "organ" if len(sources) == 1 else "layer" if own_file else "layers"
                try:
                    layers[name] = label_maps[path].mask(labels, role=role)
                except SRDSError as error:
                    raise SRDSError(
                        f"{error}{_COLUMN_HINT.format(name) * (role == 'layer')}"
                    ) from None
        notes = dict.fromkeys(note for each in label_maps.values() for note in each.notes)
        return Case(self.name, layers, self.subject, self.group, self.side, tuple(notes))

    def digest(self) -> str:
        """A hash of the files' content, their layers and the frame, but not of their names."""
        digest = hashlib.sha256(repr((self.layer_names, self.frame, self.problem)).encode())
        for path in self.paths:
            try:
                with reading(path):
                    for part in dict.fromkeys((path, data_file(path))):
                        with part.open("rb") as file:
                            digest.update(hashlib.file_digest(file, "sha256").digest())
            except SRDSError as error:  # `read` reports it
                digest.update(ascii(error).encode())
        return digest.hexdigest()

    def _sources(self, settings: Settings) -> dict[str, tuple[Path, tuple[str, ...]]]:
        """Each layer's file and labels."""
        files = dict(zip(self.layer_names, self.paths, strict=True))
        if not settings.layers:
            return {name: (path, settings.labels) for name, path in files.items()}
        if len(files) == 1:
            return {name: (self.paths[0], labels) for name, labels in settings.layers}
        wanted = [name for name, _ in settings.layers]
        if not {name.lower() for name in wanted} <= set(files):
            raise SRDSError(
                f"{self.name}: the layers are {', '.join(wanted)}, and the table's columns of "
                f"paths are {', '.join(files)}. Name the columns after the layers."
            )
        return {name: (files[name.lower()], labels) for name, labels in settings.layers}


def is_mesh(path: Path) -> bool:
    """Whether the file holds a surface and not voxels."""
    if suffix_of(path) == ".vtk":
        with reading(path):
            return not is_vtk_image(path)
    return suffix_of(path) in (*MESH_SUFFIXES, ".coef")


def _read_surface(path: Path, settings: Settings, own_file: bool) -> Surface:
    if not own_file:
        raise SRDSError(
            f"{path}: a mesh is one wall, and there are several layers. Give a cohort table "
            "with a column of meshes for each layer."
        )
    if suffix_of(path) == ".coef":
        return read_coef_surface(path)
    return read_mesh(path, untagged=settings.mesh_space)
