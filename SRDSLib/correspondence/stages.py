"""The schedule of a fit. Lengths are in units of the organ's size, so one schedule serves all."""

from dataclasses import dataclass, replace

from SRDSLib.core.settings import default_points
from SRDSLib.correspondence.prior import MODE_DEGREE


@dataclass(frozen=True)
class Stage:
    """Rounds at one resolution. Each pairs points afresh and takes `steps` towards a balance.

    `stiffness` is, for each round, the prior's weight against the mean squared distance; the last
    round is repeated up to `extra` times while the fit is rough. `reach` is how far apart points
    count for facing different ways. `pull` draws a pair together along the surface as well as
    across it, `damping` resists every move, and `hold` resists sliding from where the stage began.
    `emphasis` weights the pairs that stay far apart, and `ironing` flattens folds. A pair that
    faces opposite ways has the weight `distrusted`.
    """

    points: int
    degree: int
    stiffness: tuple[float, ...]
    steps: int
    reach: float
    damping: float
    extra: int = 0
    pull: float = 0.0
    hold: float = 0.0
    emphasis: float = 0.0
    ironing: float = 0.0
    distrusted: float = 0.05


TRIAL = Stage(252, MODE_DEGREE, (3e-4, 1e-4, 3e-5, 3e-5), 4, reach=0.25, damping=0.02, pull=0.05)
"""Enough to tell a wrong pose."""

MATCH = Stage(1002, 12, (3e-5, 1e-5, 3e-6, 2e-6), 10, reach=0.15, damping=0.002)
"""Decides correspondence: points slide freely, under a prior too stiff to follow voxel noise."""

SHRINK = Stage(1002, 12, (3e-5, 1e-5, 3e-6, 1e-6, 1e-6), 6, reach=0.1, damping=0.02, pull=0.02)
"""Takes an organ's coarse copy onto the organ."""

DETAIL = Stage(
    4002,
    20,
    (1e-8, 3e-9, 3e-9, 3e-9),
    6,
    reach=0.05,
    damping=0.02,
    extra=4,
    hold=0.02,
    emphasis=0.5,
    ironing=20,
    distrusted=0.5,
)
"""Closes the distance, with little sliding."""


def detail_stages(done: int, degree: int) -> list[Stage]:
    """The stages that take a fit of degree `done` to `degree`; large leaps would crumple it."""
    degrees = [step for step in (20, 28, 40, 56, 80) if done < step < degree / 1.1]
    return [_detail(step) for step in (*degrees, max(degree, MODE_DEGREE))]


def _detail(degree: int) -> Stage:
    finer = max(degree / DETAIL.degree, 1)
    return replace(
        DETAIL,
        points=default_points(degree),
        degree=degree,
        stiffness=tuple(value / finer**4 for value in DETAIL.stiffness),
        reach=DETAIL.reach / finer,
    )
