"""The shortest code we can find whose surfaces are within a bound of the real ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from SRDSLib.core.settings import Settings
from SRDSLib.core.similarity import Similarity
from SRDSLib.core.surface import Array, Surface, lengths
from SRDSLib.correspondence.sampling import Sampling
from SRDSLib.geometry.distance import THOROUGH, Gaps, SurfaceLocator, find_gaps, two_way
from SRDSLib.geometry.nesting import nest_walls
from SRDSLib.model.coders import Code, decode_shape, decode_surfaces, encode_shape, with_entries
from SRDSLib.model.model import Model
from SRDSLib.registration.procrustes import centroid_size
from SRDSLib.sparse.corrections import DIRECTIONS, apply_corrections, correction_index, patch

DEFAULT_BOUND = 0.08  # of the organ's radius: the paper's 3 mm on a kidney
_AIM = 0.7  # a correction aims this far inside the tolerance
_PUSHES = np.array([0.4, 0.6, 0.8, 1.0, 1.2])
_PATIENCE = 8
_MOST_ROUNDS = 60
_MOST_TURNED_AREA = 0.01


class Corrector:
    """Corrects one case's codes. `nearest` is the code that missed by the least.

    Unless it is `thorough` it looks only at vertices, as the Hausdorff distance of cases.csv does.
    """

    def __init__(
        self, model: Model, truths: Sequence[SurfaceLocator], tolerance: float, *, thorough: bool
    ) -> None:
        self.thorough = thorough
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
            if not self._misses(layers) and (nested := nest_walls(surfaces)) != surfaces:
                layers = self._gaps(nested)  # these are the surfaces that the user gets
            if not (misses := self._misses(layers)):
                return code
            widths = np.concatenate([gaps.widths for gaps in layers])
            if widths.max() < self._nearest_miss:
                self.nearest, self._nearest_miss = code, widths.max()
            fewest, stalled = (misses, 0) if misses < fewest else (fewest, stalled + 1)
            if stalled > _PATIENCE or code.nonzeros >= limit:
                break
            indices, pushes = self._round(surfaces, layers)
            if code.nonzeros + len(indices) > limit:
                break
            surfaces = apply_corrections(surfaces, self.model.samplings, indices, pushes)
            code = with_entries(self.model, code, len(self.model.ranked_atoms) + indices, pushes)
        return None

    def _misses(self, layers: Sequence[Gaps]) -> int:
        return sum(int(np.sum(gaps.widths > self.tolerance)) for gaps in layers)

    def _gaps(self, surfaces: Sequence[Surface]) -> list[Gaps]:
        """Gaps from a quick look or, once that finds no miss, from a thorough one."""
        pairs = [(SurfaceLocator(s), t) for s, t in zip(surfaces, self.truths, strict=True)]
        halvings = (0 if self.thorough else -1, -1)
        layers = [find_gaps(*pair, _AIM * self.tolerance, halvings) for pair in pairs]
        if not self.thorough or self._misses(layers):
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
    coder, tolerance, most = settings.chosen_coder, settings.tolerance, settings.nonzeros
    if coder == "extended" and tolerance is None:
        code = _extend(model, shape, encode_shape(model, shape, pose, settings), truths, most)
        within = True
    elif coder in ("extended", "ranked") and tolerance is not None:
        core = encode_shape(model, shape, pose, settings) if coder == "extended" else None
        code, within = encode_within(model, shape, pose, truths, tolerance, most, core=core)
    else:
        code = encode_shape(model, shape, pose, settings)
        within = tolerance is None or is_within(
            nest_walls(decode_surfaces(model, code)), truths, tolerance
        )
    return replace(code, model=model.fingerprint, missed=not within)


def _extend(
    model: Model, shape: Array, core: Code, truths: Sequence[SurfaceLocator], most: int | None
) -> Code:
    """The default code: within `DEFAULT_BOUND`, or else as near as the harmonic surface is."""
    harmonic = zip(model.surfaces(shape, core.pose), truths, strict=True)
    bound = max(
        DEFAULT_BOUND * core.pose.scale * centroid_size(shape),
        *(two_way(*pair).hausdorff for pair in harmonic),
    )
    return encode_within(model, shape, core.pose, truths, bound, most, core=core, thorough=False)[0]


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
    *,
    core: Code | None = None,
    thorough: bool = True,
) -> tuple[Code, bool]:
    """A code of at most `most` non-zeros, and whether it was measured to be within.

    Ranked entries are added to the `core`, if there is one. Their numbers on a ladder are tried,
    each finished with local corrections. If none gets there, the code is the one that came nearest.
    """
    start = core or Code("ranked", np.zeros(0), np.zeros(0), pose)
    corrector = Corrector(model, truths, tolerance, thorough=thorough)
    if core and corrector.finish(core, core.nonzeros):
        return core, True
    room = None if most is None else most - start.nonzeros
    scale = pose.scale / math.sqrt(len(shape))
    ranking = model.ranked_atoms.rank(
        shape - decode_shape(model, start),
        most=shape.size if room is None else room,
        enough=_SEARCHED_RESIDUAL * tolerance / scale,
    )
    left_out = scale * ranking.left_out()[:room]
    longest = int(np.count_nonzero(left_out > _LAST_RESIDUAL * tolerance))
    steps = _LADDER_STEP ** np.arange(math.ceil(math.log(longest + 1, _LADDER_STEP)) + 1)
    ladder = np.unique(np.minimum(np.r_[0, steps.round()], longest)).astype(int)
    wanted = np.count_nonzero(left_out > _FIRST_RESIDUAL * tolerance)
    first = int(np.abs(ladder - wanted).argmin())

    best: Code | None = None

    def improves(size: int) -> bool:
        nonlocal best
        limit = start.nonzeros + size + _MOST_CORRECTIONS if most is None else most
        limit = best.nonzeros - 1 if best else limit
        if start.nonzeros + size > limit:
            return False
        found = corrector.finish(with_entries(model, start, *ranking.entries(size)), limit)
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
