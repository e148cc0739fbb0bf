"""Giving each vertex of a user's mesh its place on the sphere."""

import numpy as np

from SRDSLib.core.errors import SRDSError
from SRDSLib.core.surface import Array, Surface, lengths, unit
from SRDSLib.correspondence.shared_mesh import SharedMesh, winding
from SRDSLib.correspondence.sphere_map import is_sphere, map_to_sphere
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.harmonics.basis import harmonic_degrees, real_harmonics

_DEGREE = 20
_CORRECTIONS = 40
# Fewer vertices must stay evenly spread to carry the degree, and more would take too long.
_CORRECTABLE = range(900, 12_000)


def lay(surface: Surface, closed: Surface, sphere: Surface | None = None) -> SharedMesh:
    """From a user's mesh, the same with caps, and the user's own map to the sphere if any."""
    if not is_sphere(closed):
        raise SRDSError(
            "The mesh has a handle, so its vertices cannot be laid on a sphere. Use --method map."
        )
    directions = _our_map(surface, closed) if sphere is None else _users_map(closed, sphere)
    return SharedMesh(directions, closed.faces, len(surface.points), len(surface.faces))


def _our_map(surface: Surface, closed: Surface) -> Array:
    count = len(closed.points)
    if 10 * round(np.sqrt((count - 2) / 10)) ** 2 + 2 == count:
        sphere = icosphere(count)
        if sign := winding(closed.faces, sphere.faces):
            return np.asarray(sign * sphere.points)
    # Equal shares spread the vertices evenly, which keeps least squares sound at high degrees.
    if count not in _CORRECTABLE:
        return map_to_sphere(closed, np.ones(len(closed.faces)))
    areas = closed.face_areas()
    shares = np.sqrt(np.clip(areas / np.median(areas), 0.25, 4))
    shares[len(surface.faces) :] *= 0.3
    return _corrected(map_to_sphere(closed, shares), closed)


def _corrected(directions: Array, mesh: Surface) -> Array:
    """Slide each direction to where the harmonic surface passes nearest its vertex, and refit.

    The vertices cannot move, but their places on the sphere are ours to choose (Hoschek 1988).
    """
    degrees = harmonic_degrees(_DEGREE)
    ridge = np.diag(1e-7 * (degrees * (degrees + 1.0)) ** 2)
    weights, velocity = np.ones(len(directions)), np.zeros_like(directions)
    for _ in range(_CORRECTIONS):
        basis = real_harmonics(directions, _DEGREE)
        roots = np.sqrt(weights / weights.sum())[:, None]
        rows = basis * roots
        shape = np.linalg.solve(rows.T @ rows + ridge, rows.T @ (mesh.points * roots))
        fitted = basis @ shape
        gaps = mesh.points - fitted
        squares = lengths(gaps) ** 2
        if squares.max() < (0.003 * mesh.size()) ** 2:
            break
        weights = 1 + 0.2 * np.minimum(squares / squares.mean(), 20)
        east = unit(np.cross(directions, np.eye(3)[np.abs(directions).argmin(axis=1)]))
        ways = np.stack([east, np.cross(directions, east)], axis=1)
        nudged = real_harmonics((directions[:, None] + 1e-6 * ways).reshape(-1, 3), _DEGREE) @ shape
        slopes = (nudged.reshape(ways.shape) - fitted[:, None]) / 1e-6
        metrics = slopes @ slopes.swapaxes(1, 2)
        metrics += 0.04 * metrics[:, [0, 1], [0, 1]].mean() * np.eye(2)
        steps = np.linalg.solve(metrics, slopes @ gaps[..., None])
        velocity = 0.8 * velocity + np.sum(steps * ways, axis=1)
        directions = unit(directions + velocity)
    return directions


def _users_map(closed: Surface, sphere: Surface) -> Array:
    if len(sphere.points) != len(closed.points) or not winding(closed.faces, sphere.faces):
        raise SRDSError(
            "--sphere must have the meshes' own vertices and triangles, and they must be closed. "
            "Give the map that belongs to them, or leave it out."
        )
    # |p|^2 = 2 c.p + k is linear in the centre, and holds however uneven the vertices are.
    design = np.column_stack([2 * sphere.points, np.ones(len(sphere.points))])
    offsets = sphere.points - np.linalg.lstsq(design, lengths(sphere.points) ** 2)[0][:3]
    if np.ptp(lengths(offsets)) > 0.05 * lengths(offsets).mean():
        raise SRDSError("--sphere is not round. Give the meshes' map to the sphere.")
    directions = unit(offsets)
    return directions if Surface(directions, closed.faces).volume() > 0 else -directions
