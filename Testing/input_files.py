"""Small organs whose true shape is known, and files of them."""

import numpy as np
import SimpleITK as sitk

from SRDSLib.core.case import Case, Mask
from SRDSLib.core.settings import Settings
from SRDSLib.core.surface import Surface
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.io.discovery import find_cases

SHAPE = (24, 28, 32)
GRID = np.array([[0, -1.5, 0, 40], [1.0, 0, 0, -70], [0, 0, 2.0, 300], [0, 0, 0, 1]])


def blob(centre=(11, 13, 17), radii=(7.3, 9.2, 11.4), shape=SHAPE):
    """A solid ellipsoid, given in voxels as [k, j, i]."""
    offsets = np.moveaxis(np.indices(shape), 0, -1) - centre
    return np.sum((offsets / radii) ** 2, axis=-1) <= 1


def egg(points=162, scale=1.0, centre=(5.0, -30.0, 12.0)):
    sphere = icosphere(points)
    return Surface(sphere.points * (20, 14, 9) * scale + centre, sphere.faces.copy())


def together(*surfaces):
    starts = np.cumsum([0] + [len(surface.points) for surface in surfaces])
    faces = [surface.faces + start for surface, start in zip(surfaces, starts, strict=False)]
    return Surface(np.concatenate([s.points for s in surfaces]), np.concatenate(faces))


def save_image(path, voxels, matrix=GRID, *, compress=True):
    """Write with SimpleITK alone. A fourth axis, first, is time."""
    voxels = voxels.astype(np.uint8) if voxels.dtype == bool else voxels
    frames = [sitk.GetImageFromArray(frame) for frame in voxels.reshape(-1, *voxels.shape[-3:])]
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    for image in frames:
        image.SetSpacing(spacing.tolist())
        image.SetDirection((matrix[:3, :3] / spacing).ravel().tolist())
        image.SetOrigin(matrix[:3, 3].tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(sitk.JoinSeries(frames) if voxels.ndim == 4 else frames[0], path, compress)
    return path


def save_list_nrrd(path, images, *lines, list_first=True):
    """Several images on `GRID` along a list axis, as Slicer saves segments and sequences."""
    sizes, axes = list(images.shape[:0:-1]), [f"({x},{y},{z})" for x, y, z in GRID[:3, :3].T]
    kinds, place = ["domain"] * 3, 0 if list_first else 3
    for words, word in ((sizes, len(images)), (axes, "none"), (kinds, "list")):
        words.insert(place, word)
    header = [
        "NRRD0004\ntype: unsigned char\ndimension: 4\nspace: left-posterior-superior",
        f"sizes: {' '.join(map(str, sizes))}\nspace directions: {' '.join(axes)}",
        f"kinds: {' '.join(kinds)}\nencoding: raw",
        "space origin: ({},{},{})".format(*GRID[:3, 3]),
        *lines,
    ]
    voxels = np.moveaxis(images, 0, -1) if list_first else images
    path.write_bytes("\n".join(header).encode() + b"\n\n" + voxels.astype(np.uint8).tobytes())
    return path


def organ_of(layer, **options):
    """The organ of a surface, or of voxels on `GRID`."""
    layer = Mask(layer, GRID) if isinstance(layer, np.ndarray) else layer
    return extract_organ(Case("P7", {"surface": layer}), Settings(**options))


def organ_in(path, **options):
    settings = Settings(**options)
    (case,) = find_cases([path], settings)
    return extract_organ(case.read(settings), settings)


def assert_same_surface(found, expected, mm=1e-3):
    np.testing.assert_allclose(found.points, expected.points, rtol=0, atol=mm)
    np.testing.assert_array_equal(found.faces, expected.faces)


def assert_watertight(surface):
    """Facing out, with each edge run once in each direction."""
    edges = [
        (a, b)
        for face in surface.faces.tolist()
        for a, b in zip(face, face[1:] + face[:1], strict=True)
    ]
    assert len(set(edges)) == len(edges)
    assert set(edges) == {(b, a) for a, b in edges}
    assert len(np.unique(surface.faces)) == len(surface.points)
    assert surface.volume() > 0
