"""Models and results as text, which is how a scene can hold them. Nothing is pickled."""

import base64
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np

from SRDSLib.core.errors import SRDSError, message_from_json, message_to_json
from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface
from SRDSLib.io.archive import reading_archive, write_archive
from SRDSLib.io.model_file import load_model, save_model
from SRDSLib.model.coders import Code
from SRDSLib.model.model import Model
from SRDSLib.workflows.results import CaseResult, Outcome, Results

Value = TypeVar("Value")
_KIND = "scene results"
_CODE_VALUES = ("coder", "model", "missed")


def pack_model(model: Model) -> str:
    return _as_text(lambda path: save_model(model, path, with_cases=True))


def unpack_model(text: str) -> Model:
    return _from_text(text, load_model)


def pack_outcome(outcome: Outcome) -> str:
    """Everything but the model."""
    results, arrays = outcome.results, dict[str, Array]()
    for layer, mean in enumerate(results.mean_surfaces):
        arrays |= {f"mean.{layer}": mean.points, f"faces.{layer}": mean.faces.astype(np.int32)}
    cases = []
    for number, case in enumerate(results.cases):
        values, own = _packed_case(case, results.mean_surfaces)
        cases.append(values)
        arrays |= {f"{number}.{name}": array for name, array in own.items()}
    header = {
        "asked": outcome.asked.as_dict(),
        "settings": results.settings.as_dict(),
        "training": sorted(outcome.training),
        "workflow": results.kind,
        "layers": results.layer_names,
        "method": results.method,
        "notes": [message_to_json(text) for text in results.notes],
        "cases": cases,
    }
    return _as_text(lambda path: write_archive(path, _KIND, header, arrays, sync=False))


def unpack_outcome(text: str, model: Model | None) -> Outcome:
    def read(path: Path) -> Outcome:
        with reading_archive(path, _KIND) as (header, arrays):
            means = tuple(
                Surface(arrays[f"mean.{layer}"], arrays[f"faces.{layer}"].astype(np.int64))
                for layer in range(len(header["layers"]))
            )
            results = Results(
                kind=header["workflow"],
                settings=Settings(**header["settings"]),
                layer_names=tuple(header["layers"]),
                cases=tuple(_case(*case, arrays, means) for case in enumerate(header["cases"])),
                method=header["method"],
                mean_surfaces=means,
                model=model,
                notes=tuple(map(message_from_json, header["notes"])),
            )
            return Outcome(Settings(**header["asked"]), results, frozenset(header["training"]))

    return _from_text(text, read)


def _packed_case(
    case: CaseResult, means: tuple[Surface, ...]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Every case has the mean's triangles, turned over if it is the mean's mirror image."""
    values = {
        "name": case.name,
        "status": case.status,
        "figures": {k: np.asarray(v).item() for k, v in case.figures.items()},
        "warnings": [message_to_json(text) for text in case.warnings],
        "notes": [message_to_json(text) for text in case.notes],
        "voxel_size": case.voxel_size,
        "covariates": case.covariates,
        "paths": [str(path) for path in case.paths],
        "code": case.code
        and {name: np.asarray(getattr(case.code, name)).item() for name in _CODE_VALUES},
        "arrays": [list(arrays) for arrays in case.point_arrays],
        "turned": bool(case.surfaces and (case.surfaces[0].faces[0] != means[0].faces[0]).any()),
    }
    arrays = {"coefficients": case.coefficients, "worst": case.worst_point}
    arrays |= {"scores": case.scores, "harmonics": case.harmonics}
    if code := case.code:
        arrays |= {"indices": code.indices, "values": code.values, "pose": code.pose.matrix}
    for layer, (surface, own) in enumerate(zip(case.surfaces, case.point_arrays, strict=True)):
        arrays[f"points.{layer}"] = surface.points.astype(np.float32)
        arrays |= {f"{name}.{layer}": array for name, array in own.items()}
    return values, {name: array for name, array in arrays.items() if array is not None}


def _case(
    number: int, values: dict[str, Any], arrays: dict[str, Array], means: tuple[Surface, ...]
) -> CaseResult:
    layers, order = range(len(values["arrays"])), -1 if values["turned"] else 1
    code = None
    if values["code"]:
        pose = Similarity.from_matrix(arrays[f"{number}.pose"])
        indices, entries = arrays[f"{number}.indices"], arrays[f"{number}.values"]
        code = Code(indices=indices, values=entries, pose=pose, **values["code"])
    return CaseResult(
        name=values["name"],
        status=values["status"],
        surfaces=tuple(
            Surface(arrays[f"{number}.points.{i}"].astype(float), means[i].faces[:, ::order])
            for i in layers
        ),
        point_arrays=tuple(
            {name: arrays[f"{number}.{name}.{i}"] for name in values["arrays"][i]} for i in layers
        ),
        figures=values["figures"],
        warnings=tuple(map(message_from_json, values["warnings"])),
        notes=tuple(map(message_from_json, values["notes"])),
        coefficients=arrays.get(f"{number}.coefficients"),
        code=code,
        covariates=values.get("covariates", {}),
        scores=arrays.get(f"{number}.scores"),
        harmonics=arrays.get(f"{number}.harmonics"),
        worst_point=arrays.get(f"{number}.worst"),
        voxel_size=values["voxel_size"] and tuple(values["voxel_size"]),
        paths=tuple(map(Path, values["paths"])),
    )


def _as_text(write: Callable[[Path], None]) -> str:
    with TemporaryDirectory() as folder:
        write(Path(folder) / "archive")
        return base64.b64encode((Path(folder) / "archive").read_bytes()).decode()


def _from_text(text: str, read: Callable[[Path], Value]) -> Value:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "archive"
        try:
            path.write_bytes(base64.b64decode(text))
        except ValueError:
            path.touch()  # and so is refused as damaged
        try:
            return read(path)
        except SRDSError as error:
            cause = str(error).replace(str(path), "What SRDS stored in this scene")
            raise SRDSError(cause) from None
