"""What is refused or warned of, and what is not."""

from dataclasses import replace

import numpy as np
import pytest
from blobs import SMALL, blob, mask_case, mesh_case, trained

import SRDSLib as srds
from SRDSLib.geometry.distance import crossing_depth
from SRDSLib.geometry.icosphere import icosphere
from SRDSLib.geometry.voxelise import voxelise_at
from SRDSLib.workflows.checks import MISSED, OUTLIER, warning
from SRDSLib.workflows.summary import describe_cases, grouped_warnings

GIVEN = {"method": "given", "degree": 6}


def test_a_models_own_cases_are_marked_and_left_out_of_its_summary():
    results = srds.evaluate(trained().model, {"renamed": mask_case(0), "new": mask_case(20)})
    assert [case.figures.get("trained_on") for case in results.cases] == ["yes", None]
    said = " ".join(srds.summarise(results))
    assert f"largest error is {results.cases[1].hausdorff:.2f} mm" in said
    assert "leave out the 1" in said


def test_a_copy_is_held_out_with_its_original():
    once = {f"a{seed}": blob(seed) for seed in range(5)}
    twice = once | {f"b{seed}": blob(seed) for seed in range(5)}
    plain, doubled = (srds.cross_validate(c, coder="best", **GIVEN) for c in (once, twice))
    assert doubled.values("mean_mm").mean() == pytest.approx(
        plain.values("mean_mm").mean(), rel=0.1
    )
    assert any("a0 = b0" in note for note in doubled.notes)


def test_two_organs_are_refused_unless_they_are_named_groups():
    cases = [mesh_case(seed, scale=1 + seed % 2) for seed in range(8)]
    with pytest.raises(srds.SRDSError, match="two different organs: blob") as refusal:
        srds.train(cases, **GIVEN)
    assert [option.name for option in refusal.value.options] == ["layers"]
    assert "two different organs" in srds.fit(cases, **GIVEN).notes[0]
    groups = {case.name: "ab"[seed % 2] for seed, case in enumerate(cases)}
    assert srds.train(cases, groups=groups, **GIVEN).model


def test_one_stray_organ_is_named():
    cases = [mesh_case(seed, scale=2 if seed == 3 else 1) for seed in range(8)]
    ((text, named),) = grouped_warnings(srds.train(cases, **GIVEN))
    assert ("another organ" in text, [name for name, _ in named]) == (True, ["blob3"])


def test_a_lost_spacing_is_named_and_another_true_one_is_not():
    masks = {f"blob{seed}": voxelise_at([blob(seed)], 1.5)[0] for seed in range(4)}
    masks["coarse"] = voxelise_at([blob(4)], 2.5)[0]
    true = masks["blob0"]
    masks["blob0"] = replace(true, voxel_to_world=true.voxel_to_world @ np.diag([1, 1, 2, 1]))
    text, named = grouped_warnings(srds.fit(masks, degree=6, points=642))[0]
    assert ("voxel size" in text, named) == (True, [("blob0", "1.5 x 1.5 x 3 mm")])


def test_a_wrong_voxel_size_shapes_neither_the_template_nor_the_model():
    masks = {f"blob{seed}": voxelise_at([blob(seed)], 2)[0] for seed in range(4)}
    true = voxelise_at([blob(4)], 2)[0]
    wrong = replace(true, voxel_to_world=true.voxel_to_world @ np.diag([1, 1, 2.5, 1]))
    results = srds.train(masks | {"wrong": wrong}, degree=6, points=642)
    without = srds.train(masks, degree=6, points=642)
    assert np.array_equal(results.model.alignment.mean, without.model.alignment.mean)
    case = results.cases[-1]
    assert (len(case.surfaces), case.scores, "left out" in case.note) == (1, None, True)


def test_another_organ_on_thicker_slices_is_not_blamed_on_its_voxels():
    masks = {f"small{seed}": voxelise_at([blob(seed)], 2)[0] for seed in range(5)}
    for seed in range(5, 8):
        mask = voxelise_at([blob(seed, scale=2.5)], 2)[0]
        thick = mask.voxel_to_world @ np.diag([1, 1, 3, 1])
        masks[f"large{seed}"] = srds.Mask(mask.voxels[::3], thick)
    with pytest.raises(srds.SRDSError, match="two different organs"):
        srds.train(masks, degree=6, points=642)


def test_like_warnings_are_said_once_and_the_gravest_first():
    cases = [
        replace(c, warnings=(warning(MISSED, f"by {n} mm"),)) for n, c in enumerate(trained().cases)
    ]
    cases[-1] = replace(cases[-1], warnings=(warning(OUTLIER, "3 times"),))
    lines = describe_cases(replace(trained(), cases=tuple(cases)))
    assert [line for line in lines if "needs a look" in line] == lines[:2]
    assert lines[0].startswith(f"blob9 (3 times) [needs a look]: {OUTLIER}. Check")
    assert " and 6 more [needs a look]" in lines[1]


def cup(radii, centre=(0, 0, 0)):
    """Cut flat at z = 4, as a ventricle is at its base."""
    sphere = icosphere(642)
    return srds.Surface(np.minimum(sphere.points * radii, [99, 99, 4]) + centre, sphere.faces)


def test_walls_that_touch_do_not_cross_and_neighbours_are_not_walls():
    heart = srds.Case("heart", {"inner": cup([12, 11, 20]), "outer": cup([18, 17, 26])})
    (case,) = (results := srds.fit(heart, **GIVEN)).cases
    harmonic = [
        replace(surface, points=sampling.transform.synthesise(layer))
        for surface, layer, sampling in zip(
            case.surfaces, case.coefficients, results.study.template.samplings(6, 642), strict=True
        )
    ]
    assert crossing_depth(*harmonic) > 0.2
    assert crossing_depth(*case.surfaces) == 0
    assert "cross" not in case.note
    assert case.figures["volume_mm3_inner"] == pytest.approx(cup([12, 11, 20]).volume())

    pair = srds.Case("pair", {"a": cup([12, 11, 20]), "b": cup([12, 11, 20], (16, 0, 0))})
    note = srds.fit(pair, **GIVEN).cases[0].note
    assert ("organs overlap" in note, "wall" in note) == (True, False)


def test_a_case_that_misses_between_its_vertices_shows_an_error_over_the_tolerance():
    coarse = {**SMALL, "degree": 2, "points": 42, "method": "map"}
    case = srds.Case(
        "ball", {"surface": srds.Surface(20 * icosphere(12).points, icosphere(12).faces)}
    )
    at_vertices = srds.fit(case, **coarse).cases[0].hausdorff
    for tolerance in at_vertices * np.array([1.001, 1.05]):
        (result,) = srds.fit(case, tolerance=tolerance, **coarse).cases
        assert (result.hausdorff > tolerance) == (result.status == "out-of-tolerance")
        assert result.point_arrays[0]["Error"].max() == pytest.approx(result.hausdorff)
