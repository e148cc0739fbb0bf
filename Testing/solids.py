"""Surfaces whose geometry is known by formula."""

import numpy as np
from scipy.spatial import ConvexHull

from SRDSLib.core.surface import Surface
from SRDSLib.geometry.icosphere import icosphere


def ball(radius=1.0, centre=(0, 0, 0), points=642):
    sphere = icosphere(points)
    return Surface(sphere.points * radius + centre, sphere.faces)


def hull(points):
    points = np.asarray(points, float)
    faces = ConvexHull(points).simplices.astype(np.int64)
    inward = np.linalg.det(points[faces] - points.mean(axis=0)) < 0
    faces[inward] = faces[inward, ::-1]
    return Surface(points, faces)


def box(low, high):
    return hull(np.where(np.indices((2, 2, 2)).reshape(3, -1).T, high, low))


def revolved(radii, heights, *, closed, steps=48):
    """A profile turned about z; anticlockwise in (radius, height) faces outward."""
    turns = np.arange(steps)[:, None] * 2 * np.pi / steps
    points = np.stack(np.broadcast_arrays(radii * np.cos(turns), radii * np.sin(turns), heights), 2)
    index = np.arange(steps * len(radii)).reshape(steps, -1)
    index = np.pad(index, ((0, 1), (0, int(closed))), mode="wrap")
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return Surface(points.reshape(-1, 3), np.stack([a, b, c, a, c, d], 2).reshape(-1, 3))


def torus(major=10.0, minor=4.0):
    turns = np.arange(24) * 2 * np.pi / 24
    return revolved(major + minor * np.cos(turns), minor * np.sin(turns), closed=True)


def joined(a, b):
    return Surface(np.vstack([a.points, b.points]), np.vstack([a.faces, b.faces + len(a.points)]))


def below(surface, height):
    """The open part of a surface under a height."""
    faces = surface.faces[surface.face_centres()[:, 2] < height]
    used, faces = np.unique(faces.ravel(), return_inverse=True)
    return Surface(surface.points[used], faces.reshape(-1, 3))
