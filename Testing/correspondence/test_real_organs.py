from dataclasses import replace

import numpy as np
from matching import as_meshes, fit, hausdorff, learn, random_pose
from real_cases import abdomen, ct_kidneys, heartbeat, hippocampi
from SRDSLib.correspondence.pose import find_pose
from SRDSLib.correspondence.rigid import angles_between

from SRDSLib.core.settings import Settings
from SRDSLib.correspondence.target import Target
from SRDSLib.geometry.organ import extract_organ
from SRDSLib.io.meshes import read_mesh


def organs_of(cases):
    return [extract_organ(case, Settings()) for case in cases]


def test_hippocampi_in_any_pose_fit_closely_and_none_is_flipped(data, rng):
    organs = organs_of(hippocampi(data, "train", 10))
    poses = [random_pose(rng) for _ in organs]
    posed = [
        as_meshes(o.closed[0].transformed(p.matrix)) for o, p in zip(organs, poses, strict=True)
    ]
    template = learn(posed[:6])
    fits = [fit(template, organ) for organ in posed]
    assert np.median([hausdorff(result) for result in fits]) < 0.65
    assert np.median([result.errors[0].p95 for result in fits]) < 0.12
    assert max(result.folded for result in fits) < 0.01
    turns = np.array([p.rotation.T @ f.pose.rotation for p, f in zip(poses, fits, strict=True)])
    assert angles_between(turns, turns[0]).max() < 45


def test_kidneys_in_any_pose_are_not_matched_end_over_end(data, rng):
    organs = organs_of(ct_kidneys(data, "right"))
    poses = [random_pose(rng) for _ in organs]
    posed = [
        replace(o, closed=(o.closed[0].transformed(p.matrix),))
        for o, p in zip(organs, poses, strict=True)
    ]
    template, turns = learn(posed, method="map"), []
    for organ, pose in zip(posed, poses, strict=True):
        target = Target(organ.closed)
        turns.append(
            (pose.inverse() @ target.frame @ find_pose(template, target, "").placement).rotation
        )
    assert angles_between(np.array(turns), turns[0]).max() < 90


def test_livers_are_not_left_with_webs_between_their_lobes(data):
    organs = organs_of(abdomen(data, "liver")[:3])
    template = learn(organs)
    fits = [fit(template, organ) for organ in organs]
    assert max(hausdorff(result) for result in fits) < 6
    assert max(result.folded for result in fits) < 0.01


def test_both_open_walls_of_a_heart_keep_their_vertices(data):
    organs = organs_of(heartbeat(data)[::4])
    template = learn(organs[::2])
    fits = [fit(template, organ) for organ in organs[1::2]]
    assert {result.method for result in fits} == {"given"}
    assert np.mean([hausdorff(result) for result in fits]) < 1


def test_a_cortex_is_fitted_at_degree_80_on_its_own_sphere(data):
    organ = as_meshes(read_mesh(data / "cortex" / "white.vtp"))
    template = learn([organ], sphere=[read_mesh(data / "cortex" / "sphere.vtp")])
    result = fit(template, organ, degree=80)
    assert result.errors[0].mean < 0.1
    assert not result.notes
