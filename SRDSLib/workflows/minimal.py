"""Taking the similarity out of a displacement field's file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import ReadingKeywords, Settings
from SRDSLib.io.output import staged_folder
from SRDSLib.io.volumes import (
    read_displacement_field,
    read_mask,
    write_affine,
    write_displacement_field,
)
from SRDSLib.statistics.minimal import MinimalDeformation, minimal_deformation
from SRDSLib.workflows.saving import write_rows

FILES = FIELD, SIMILARITY, FIGURES = ("minimal.nrrd", "similarity.tfm", "minimal.csv")


def minimal(
    field: str | Path,
    *,
    mask: str | Path | None = None,
    scaling: bool = True,
    **options: Unpack[ReadingKeywords],
) -> MinimalDeformation:
    """Split a displacement field, as an image or a grid transform, as `minimal_deformation` does.

    `mask` is a label map, and `options` are the `Settings` that choose its labels.
    """
    if options and mask is None:
        raise SRDSError(
            Option("labels"),
            " and ",
            Option("threshold"),
            " choose a mask's voxels. Add ",
            Option("mask"),
            ".",
        )
    region = None if mask is None else read_mask(mask, Settings.of(options))
    vectors, voxel_to_world = read_displacement_field(field)
    try:
        return minimal_deformation(vectors, voxel_to_world, region, scaling=scaling)
    except SRDSError as error:
        raise SRDSError(f"{field}: ", error.message) from None


def save_minimal(
    result: MinimalDeformation, folder: str | Path, *, inputs: Iterable[Path] = ()
) -> None:
    """Write the field that remains, the similarity, and a table of their sizes."""
    figures = {
        "scale": result.similarity.scale,
        "angle_degrees": result.angle,
        "shift_mm": result.shift,
        "before_mm": result.before,
        "after_mm": result.after,
        "voxels": result.voxels,
    }
    with staged_folder(Path(folder), inputs) as staging:
        write_displacement_field(staging / FIELD, result.vectors, result.voxel_to_world)
        write_affine(staging / SIMILARITY, result.similarity.matrix)
        write_rows(staging / FIGURES, list(figures), [figures])


def summarise_minimal(result: MinimalDeformation) -> list[str]:
    return [
        f"The similarity shifts by {result.shift:.2f} mm, turns by {result.angle:.2f} degrees and "
        f"scales by {result.similarity.scale:.4f}.",
        f"The field moves {result.voxels:,} voxels by {result.before:.2f} mm, root mean square; "
        f"without the similarity, by {result.after:.2f} mm.",
    ]
