"""The smallest code we can find whose surfaces are within a tolerance of the real ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface, lengths
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.geometry.distance import THOROUGH, Gaps, SurfaceLocator, find_gaps
from SRDSLib.model.coders import Code, decode_surfaces, encode_shape
from SRDSLib.model.model import Model
from SRDSLib.sparse.corrections import DIRECTIONS, apply_corrections, correction_index, patch

_AIM = 0.7  # a correction aims this far inside the tolerance
_PUSHES = np.array([0.4, 0.6, 0.8, 1.0, 1.2])
_PATIENCE = 8
_MOST_ROUNDS = 60
_MOST_TURNED_AREA = 0.01


class Corrector:
    """Corrects one case's codes. `nearest` is the code that missed by the least."""

    def __init__(self, model: Model, truths: Sequence[SurfaceLocator], tolerance: float) -> None:
        self.model = model
        self.truths = truths
        self.tolerance = tolerance
        self.nearest: Code | None = None
        self._nearest_miss = math.inf

    def finish(self, code: Code, limit: int) -> Code | None:
        """Add corrections until the code is within the tolerance; None if it passes `limit`."""
        plain = surfaces = decode_surfaces(self.model, code)
        fewest, stalled = math.inf, 0
        for _ in range(_MOST_ROUNDS):
            # A crumpled surface can be near every point and still be wrong.
            if max(map(_turned_share, plain, surfaces)) > _MOST_TURNED_AREA:
                break
            layers = self._gaps(surfaces)
            widths = np.concatenate([gaps.widths for gaps in layers])
            misses = int(np.sum(widths > self.tolerance))
            if not misses:
                return code
            if widths.max() < self._nearest_miss:
                self.nearest, self._nearest_miss = code, widths.max()
            fewest, stalled = (misses, 0) if misses < fewest else (fewest, stalled + 1)
            if stalled > _PATIENCE or code.nonzeros >= limit:
                break
            indices, pushes = self._round(surfaces, layers)
            if code.nonzeros + len(indices) > limit:
                break
            surfaces = apply_corrections(surfaces, self.model.samplings, indices, pushes)
            indices = np.r_[code.indices, len(self.model.ranked_atoms) + indices]
            code = Code("ranked", indices, np.r_[code.values, pushes], code.pose)
        return None

    def _gaps(self, surfaces: Sequence[Surface]) -> list[Gaps]:
        """Gaps from a quick look or, once that finds no miss, from a thorough one."""
        pairs = [(SurfaceLocator(s), t) for s, t in zip(surfaces, self.truths, strict=True)]
        layers = [find_gaps(*pair, _AIM * self.tolerance, (0, -1)) for pair in pairs]
        if any((gaps.widths > self.tolerance).any() for gaps in layers):
            return layers
        return [find_gaps(*pair, self.tolerance, (THOROUGH, THOROUGH)) for pair in pairs]

    def _round(self, surfaces: Sequence[Surface], layers: Sequence[Gaps]) -> tuple[Array, Array]:
        """Indices and pushes, rounded as a code stores them."""
        samplings, indices, pushes = self.model.samplings, [], []
        for i, sampling in enumerate(samplings):
            chosen = self._choose(surfaces[i], self.truths[i], sampling, layers[i])
            for vertex, width, direction, push in chosen:
                indices.append(correction_index(samplings, i, vertex, width, direction))
                pushes.append(push)
        return np.array(indices), np.array(pushes, np.float32)

    def _choose(
        self, surface: Surface, truth: SurfaceLocator, sampling: Sampling, gaps: Gaps
    ) -> list[tuple[int, int, int, float]]:
        """Vertex, width, direction and push of a correction for each separate miss."""
        widths = gaps.widths
        misses = np.flatnonzero(widths > self.tolerance)
        if not len(misses):
            return []
        normals = surface.vertex_normals()
        offsets = truth.closest(surface.points).points - surface.points
        heights = np.sum(offsets * normals, axis=1)
        moved = np.zeros(len(normals), dtype=bool)
        chosen = []
        for miss in misses:
            if moved[gaps.corners[miss]].any():
                continue
            vertex = int(gaps.corners[miss, gaps.shares[miss].argmax()])
            direction = int((DIRECTIONS @ gaps.vectors[miss]).argmax())
            near, near_shares = patch(sampling, vertex)
            shares = np.zeros((len(near_shares), len(normals)))
            shares[:, near] = near_shares
            inside = np.flatnonzero(shares[-1, gaps.corners].any(axis=1))
            at_gaps = np.sum(shares[:, gaps.corners[inside]] * gaps.shares[inside], axis=-1)

            # Every push at every width: what is left at the vertices, and of the gaps.
            pushes = (_PUSHES * widths[miss])[:, None, None]
            lifted = pushes * near_shares * (normals[near] @ DIRECTIONS[direction])
            left = gaps.vectors[inside] - (pushes * at_gaps)[..., None] * DIRECTIONS[direction]
            cost = self._excess(heights[near] - lifted) + self._excess(lengths(left))
            push, width = np.unravel_index(cost.argmin(), cost.shape)
            moved |= shares[width] > 0
            chosen.append((vertex, int(width), direction, pushes[push].item()))
        return chosen

    def _excess(self, distances: Array) -> Array:
        return np.asarray(np.sum(np.maximum(np.abs(distances) - _AIM * self.tolerance, 0) ** 2, -1))


def _turned_share(before: Surface, after: Surface) -> float:
    """The share of the area that faces against the way it faced before."""
    areas = after.face_areas()
    turned = np.sum(before.face_normals() * after.face_normals(), axis=1) < 0
    return float(areas[turned].sum() / areas.sum())


_LADDER_STEP = 1.5
# Root mean square errors, as shares of the tolerance: of the first size tried, where the search
# for atoms ends, and of the longest code.
_FIRST_RESIDUAL = 0.28
_SEARCHED_RESIDUAL = 0.1
_LAST_RESIDUAL = 0.01
_MOST_CORRECTIONS = 3000


def encode_case(
    model: Model,
    shape: Array,
    pose: Similarity,
    truths: Sequence[SurfaceLocator],
    settings: Settings,
) -> Code:
    """Code an aligned shape as the settings ask. `truths` are its real surfaces, by layer."""
    tolerance = settings.tolerance
    if tolerance is not None and settings.chosen_coder == "ranked":
        code, within = encode_within(model, shape, pose, truths, tolerance, settings.nonzeros)
    else:
        code = encode_shape(model, shape, pose, settings)
        within = tolerance is None or is_within(decode_surfaces(model, code), truths, tolerance)
    return replace(code, model=model.fingerprint, missed=not within)


def is_within(
    surfaces: Sequence[Surface], truths: Sequence[SurfaceLocator], tolerance: float
) -> bool:
    """Whether each surface and its truth are within the tolerance everywhere, both ways."""
    pairs = [(SurfaceLocator(s), truth) for s, truth in zip(surfaces, truths, strict=True)]
    return not any(
        len(find_gaps(*pair, tolerance, (halvings, halvings)).vectors)
        for halvings in (-1, THOROUGH)
        for pair in pairs
    )


def encode_within(
    model: Model,
    shape: Array,
    pose: Similarity,
    truths: Sequence[SurfaceLocator],
    tolerance: float,
    most: int | None = None,
) -> tuple[Code, bool]:
    """A ranked code of at most `most` non-zeros, and whether it was measured to be within.

    Sizes on a ladder are tried, each finished with local corrections. If none gets there, the
    code is the one that came nearest.
    """
    scale = pose.scale / math.sqrt(len(shape))
    ranking = model.ranked_atoms.rank(
        shape - model.alignment.mean,
        most=shape.size if most is None else most,
        enough=_SEARCHED_RESIDUAL * tolerance / scale,
    )
    left_out = scale * ranking.left_out()[:most]
    longest = int(np.count_nonzero(left_out > _LAST_RESIDUAL * tolerance))
    steps = _LADDER_STEP ** np.arange(math.ceil(math.log(longest + 1, _LADDER_STEP)) + 1)
    ladder = np.unique(np.minimum(np.r_[0, steps.round()], longest)).astype(int)
    wanted = np.count_nonzero(left_out > _FIRST_RESIDUAL * tolerance)
    first = int(np.abs(ladder - wanted).argmin())

    corrector = Corrector(model, truths, tolerance)
    best: Code | None = None

    def improves(size: int) -> bool:
        nonlocal best
        limit = size + _MOST_CORRECTIONS if most is None else most
        limit = best.nonzeros - 1 if best else limit
        if size > limit:
            return False
        found = corrector.finish(Code("ranked", *ranking.entries(size), pose), limit)
        best = found or best
        return found is not None

    def walk(sizes: Array) -> int:
        return len(list(takewhile(improves, sizes)))

    if not improves(ladder[first]):
        # A miss is costly, so take long strides to the longest code.
        any(improves(size) for size in ladder[:first:-4][::-1])
    elif not walk(ladder[:first][::-1]):
        walk(ladder[first + 1 :])
    code = best or corrector.nearest
    assert code is not None
    return code, best is not None
