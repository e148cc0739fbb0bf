"""Mapping a closed mesh without handles to the sphere, with each triangle given its share."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import splu

from SRDSLib.core.surface import Array, Surface, lengths, unit

_MOST_STEPS = 30


def is_sphere(closed: Surface) -> bool:
    """Whether a closed mesh is one piece with no handle."""
    return closed.euler_number() == 2 and connected_components(_edges(closed))[0] == 1


def map_to_sphere(surface: Surface, shares: Array) -> Array:
    """Unit directions (n, 3) for the vertices, at which the faces' areas go as `shares` (m,)."""
    faces, shares = surface.faces, shares / shares.sum()
    masses = np.bincount(faces.ravel(), np.repeat(shares / 3, 3))
    sphere = Surface(_by_latitude_and_longitude(surface, masses), faces)
    least = _unevenness(sphere, shares)
    for _ in range(_MOST_STEPS):
        move, before = _evening_move(sphere, shares, masses), least
        for length in (1, 0.5, 0.2):
            moved = Surface(unit(sphere.points + length * move), faces)
            if (unevenness := _unevenness(moved, shares)) < least:
                sphere, least = moved, unevenness
                break
        if least > 0.98 * before or least < 0.01:
            break
    return sphere.points


def _by_latitude_and_longitude(surface: Surface, masses: Array) -> Array:
    """Harmonic angles between two far poles (Brechbuehler, Gerig and Kuebler 1995).

    Latitudes are then spaced by mass. A conformal map would crowd a long organ's ends past repair.
    """
    # Equal weights, unlike cotangents, cannot turn a triangle over.
    laplacian = _laplacian(surface.faces, np.ones(surface.faces.shape))
    meridian = _meridian(surface)
    free = np.setdiff1d(np.arange(len(masses)), [meridian[0], meridian[-1]])
    inner = laplacian[free][:, free]
    heights = np.zeros(len(masses))
    heights[meridian[-1]] = 1
    heights[free] = _solve(inner, -(laplacian @ heights)[free])
    order = np.argsort(heights, kind="stable")
    heights[order] = 2 * (np.cumsum(masses[order]) - masses[order] / 2) - 1

    # Longitude ignores the poles, and jumps by a full turn across the meridian.
    unpinned = (inner - sparse.diags_array(inner.sum(axis=1)))[1:, 1:]
    angles = np.zeros(len(masses))
    angles[free[1:]] = _solve(unpinned, 4 * np.pi * _jumps(surface, meridian)[free[1:]])
    radii = np.zeros(len(masses))
    radii[free] = np.sqrt(1 - heights[free] ** 2)
    return unit(np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights]))


def _edges(surface: Surface) -> sparse.csr_matrix:
    """Their lengths, a little padded so that none is zero."""
    ends = surface.faces.ravel(), np.roll(surface.faces, 1, axis=1).ravel()
    spans = lengths(surface.points[ends[0]] - surface.points[ends[1]])
    return sparse.csr_matrix((spans + 0.1 * spans.mean(), ends), (len(surface.points),) * 2)


def _meridian(surface: Surface) -> list[int]:
    """A shortest path between two vertices that are as far apart as any."""
    graph = _edges(surface)
    outermost = lengths(surface.points - surface.centre()).argmax()
    first = int(dijkstra(graph, indices=outermost).argmax())
    distances, previous = dijkstra(graph, indices=first, return_predecessors=True)
    path = [int(distances.argmax())]
    while path[-1] != first:
        path.append(int(previous[path[-1]]))
    return path


def _jumps(surface: Surface, meridian: list[int]) -> Array:
    """For each vertex, its edges that leave the meridian on one side, less those that arrive."""
    near = surface.faces[np.isin(surface.faces, meridian).any(axis=1)].tolist()
    following = {(face[i - 2], face[i - 1]): face[i] for face in near for i in range(3)}
    jumps = np.zeros(len(surface.points))
    for behind, vertex, ahead in zip(meridian, meridian[1:], meridian[2:], strict=False):
        neighbour = following[vertex, ahead]
        while neighbour != behind:
            jumps[vertex] -= 1
            jumps[neighbour] += 1
            neighbour = following[vertex, neighbour]
    return jumps


def _unevenness(sphere: Surface, shares: Array) -> float:
    """The variance of area over share. Areas are signed, so turned triangles count heavily."""
    areas = np.sum(sphere.face_normals() * unit(sphere.face_centres()), axis=1)
    return float(shares @ (areas / (4 * np.pi * shares) - 1) ** 2)


def _evening_move(sphere: Surface, shares: Array, masses: Array) -> Array:
    """One implicit step down sum(area^2 / share): the cotangent Laplacian is area's gradient."""
    corners, areas = sphere.points[sphere.faces], sphere.face_areas()[:, None]
    ahead, behind = (np.roll(corners, shift, axis=1) - corners for shift in (-1, 1))
    cotangents = np.sum(ahead * behind, axis=2) / (2 * areas + 1e-30)
    stretch = areas / (4 * np.pi * shares[:, None]) + 1e-6
    laplacian = _laplacian(sphere.faces, stretch * (cotangents + 0.05))
    forces = laplacian @ sphere.points
    forces -= np.sum(forces * sphere.points, axis=1)[:, None] * sphere.points
    return -_solve(laplacian + sparse.diags_array(20 * masses), forces)


def _solve(matrix: sparse.csc_array, values: Array) -> Array:
    options = {"SymmetricMode": True}
    factor = splu(
        sparse.csc_matrix(matrix),
        "MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
        options=options,
    )
    return np.asarray(factor.solve(values))


def _laplacian(faces: Array, weights: Array) -> sparse.csc_array:
    """`weights` (m, 3) are those of the edge opposite each corner."""
    ends = tuple(np.roll(faces, shift, axis=1).ravel() for shift in (-1, 1))
    halves = sparse.csc_array((weights.ravel(), ends))
    links = halves + halves.T
    return sparse.csc_array(sparse.diags_array(links.sum(axis=1)) - links)
