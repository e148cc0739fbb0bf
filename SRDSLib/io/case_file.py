"""Making a case from its files, or from an image or mesh in memory, and knowing a copy of it."""

import hashlib
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData

from SRDSLib.core.case import ONLY_LAYER, Case, Mask
from SRDSLib.core.errors import SRDSError
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Array, Surface
from SRDSLib.geometry.regions import bounding_box, moved_origin
from SRDSLib.io.files import MESH_SUFFIXES, data_file, reading, suffix_of
from SRDSLib.io.images import image_volume
from SRDSLib.io.labels import LabelMap, Role
from SRDSLib.io.meshes import is_vtk_image, polydata_in_lps, read_mesh
from SRDSLib.io.points import read_landmarks
from SRDSLib.io.spharm import read_coef_surface
from SRDSLib.io.volumes import open_volume

_SLANT = np.array([0.2673, 0.4817, 0.8346])  # a direction that no grid or symmetry favours
_NO_LABELS = "it has no labels to tell the layers by. Give the label map."
_COLUMN_HINT = " If the column {!r} holds scans and not a wall, call it 'image'."


@dataclass(frozen=True)
class CaseFile:
    """One file, or one for each of `layer_names`; `frame` picks from a four-dimensional image.

    `landmarks` and `scan` are the files that a cohort table gives for it, and `covariates` the
    table's other columns. `problem` is why it cannot be read, where that is known beforehand.
    """

    name: str
    paths: tuple[Path, ...]
    layer_names: tuple[str, ...] = (ONLY_LAYER,)
    frame: int = 0
    subject: str = ""
    group: str = ""
    side: str = ""
    problem: str = ""
    phase: str = ""
    covariates: dict[str, str] = field(default_factory=dict, hash=False)
    landmarks: Path | None = None
    scan: Path | None = None
    placed_landmarks: dict[str, Array] = field(default_factory=dict, compare=False)  # in Slicer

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
                    raise SRDSError(_NO_LABELS)
                role: Role = "organ" if len(sources) == 1 else "layer" if own_file else "layers"
                try:
                    layers[name] = label_maps[path].mask(labels, role=role)
                except SRDSError as error:
                    hint = _COLUMN_HINT.format(name) * (role == "layer")
                    raise SRDSError(error.message, hint) from None
        notes = dict.fromkeys(note for each in label_maps.values() for note in each.notes)
        landmarks = read_landmarks(self.landmarks) if self.landmarks else {}
        return Case(
            self.name,
            layers,
            self.subject,
            self.group,
            self.side,
            tuple(notes),
            phase=self.phase,
            covariates=self.covariates,
            landmarks=landmarks | self.placed_landmarks,
            neighbours={
                n: at for each in label_maps.values() for n, at in each.neighbours().items()
            },
        )

    def digest(self) -> str:
        """A hash of the files' content, their layers and the frame, but not of their names."""
        digest = hashlib.sha256(repr((self.layer_names, self.frame, self.problem)).encode())
        for name, point in sorted(self.placed_landmarks.items()):
            digest.update(name.encode() + point.tobytes())
        for path in filter(None, (*self.paths, self.landmarks)):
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


def is_shape(item: object) -> bool:
    """Whether `case_from` takes it."""
    sitk = sys.modules.get("SimpleITK")  # slow to load, and loaded already if this is its image
    return isinstance(item, Mask | Surface | vtkPolyData) or bool(
        sitk and isinstance(item, sitk.Image)
    )


def case_from(name: str, shape: Any, settings: Settings) -> Case:
    """The case of a SimpleITK image, a vtkPolyData, a `Surface` or a `Mask`, as of its file."""
    try:
        if isinstance(shape, vtkPolyData):
            shape = polydata_in_lps(shape, untagged=settings.mesh_space)
        if isinstance(shape, Mask | Surface):
            if len(settings.layers) > 1:
                raise SRDSError("it is one wall, and there are several layers. Give a `Case`.")
            return Case(name, {next(iter(dict(settings.layers)), ONLY_LAYER): shape})
        volume = image_volume(shape)
        if volume.frames > 1:
            raise SRDSError(f"it has {volume.frames} frames. Give each as an image of its own.")
        labels, wanted = LabelMap(volume, 0, settings.threshold), dict(settings.layers)
        role: Role = "layers" if len(wanted) > 1 else "organ"
        if role == "layers" and not labels.holds_labels():
            raise SRDSError(_NO_LABELS)
        layers: dict[str, Mask | Surface] = {
            layer: labels.mask(chosen, role=role)
            for layer, chosen in (wanted or {ONLY_LAYER: settings.labels}).items()
        }
    except SRDSError as error:
        raise SRDSError(f"{name}: ", error.message) from None
    return Case(name, layers, notes=tuple(labels.notes), neighbours=labels.neighbours())


def content_digest(case: Case) -> str:
    """The same for the same voxels or meshes in the same place, whatever their format or order."""
    layers = case.layers.values()
    parts = [_mask_bytes(each) if isinstance(each, Mask) else _mesh_bytes(each) for each in layers]
    return hashlib.sha256(b"".join(sorted(parts))).hexdigest()


def _mask_bytes(mask: Mask) -> bytes:
    """Its box of voxels, with the axes sorted and pointed by their direction in the world."""
    box = bounding_box(mask.voxels) or (slice(0, 0),) * 3
    matrix = moved_origin(mask.voxel_to_world, tuple(axis.start for axis in box))
    voxels, steps = mask.voxels[box], matrix[:3, 2::-1].T
    middle = matrix[:3, 3] + (np.array(voxels.shape) - 1) / 2 @ steps
    along = steps @ _SLANT
    order = np.argsort(np.abs(along))
    voxels = np.flip(voxels, tuple(np.flatnonzero(along < 0))).transpose(order)
    steps = (steps * np.sign(along)[:, None])[order]
    place = _rounded(steps, 1e-3) + _rounded(middle, 0.1) + repr(voxels.shape).encode()
    return place + np.packbits(voxels).tobytes()


def _mesh_bytes(mesh: Surface) -> bytes:
    """Formats round coordinates and renumber vertices, but leave the moments of the faces."""
    centres = mesh.face_centres() if len(mesh.faces) else mesh.points
    offsets = centres - centres.mean(axis=0)
    size = np.sqrt(np.mean(offsets**2)) or 1.0
    along = offsets @ _SLANT / size
    moments = np.array([np.log(size), np.mean(along**2), np.mean(along**3)])
    return _rounded(centres.mean(axis=0), 0.1) + _rounded(moments, 1e-4) + b"%d" % len(centres)


def _rounded(values: Array, step: float) -> bytes:
    # The offset keeps round numbers, which are common, away from the steps of the rounding.
    return bytes((np.floor(values / step + 0.318) + 0.0).tobytes())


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
