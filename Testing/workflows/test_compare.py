from dataclasses import replace

import numpy as np
import pytest
from eggs import LEFT, OPTIONS, cup, egg, moved, scanned, study

from SRDSLib import Settings, SRDSError
from SRDSLib.io.discovery import find_cases
from SRDSLib.io.study_file import load_study, save_study
from SRDSLib.workflows.compare import compare as compare_fully


def compare(*arguments, **options):
    return compare_fully(*arguments, permutations=999, **options)


@pytest.fixture(scope="module")
def dented():
    """The odd cases have a dent of 3 mm on their left, and all grow 0.2% with each year."""
    rng = np.random.default_rng(0)
    ages = rng.integers(30, 80, 24)
    return study(
        scanned(i, egg(rng, -3 * (i % 2), 0.9 + age / 500), rng, ill=["no", "yes"][i % 2], age=age)
        for i, age in enumerate(ages)
    )


def having(base, **columns):
    """The study with more columns, each a function of the case's number."""
    made = {k: tuple(str(cell(int(name))) for name in base.names) for k, cell in columns.items()}
    return replace(base, columns=base.columns | made)


def from_left(term):
    (surface,) = term.surfaces.values()
    return np.linalg.norm(surface.points - surface.centre() - LEFT, axis=1)


def test_a_dent_is_found_in_its_place_with_its_sign_and_depth(dented):
    found = compare(dented, "ill", adjust="age")
    ill, age = found.terms
    assert ill.p < 0.01 and age.p < 0.01 and not age.surfaces
    assert from_left(ill)[ill.values("T").argmin()] < 5
    assert ill.values("Effect").min() == pytest.approx(-3, abs=0.6)
    assert ill.values("P")[from_left(ill) < 4].max() < 0.05
    assert "In yes, against no" in ill.sentence and "mm further in (left)" in ill.sentence
    no, yes = (layers[0] for layers in found.means["ill"].values())
    assert np.linalg.norm(yes.points - no.points, axis=1).max() == pytest.approx(3, abs=0.6)


def test_a_quantity_has_its_effect_for_each_unit_and_volume_takes_size_out(dented):
    age = compare(dented, "age", adjust="ill").terms[0]
    assert np.median(age.values("Effect")) == pytest.approx(26 / 500, rel=0.15)
    assert compare(dented, "age", adjust="ill,volume").terms[0].p > 0.05


def test_swapping_or_recoding_the_groups_changes_only_signs(dented):
    recoded = having(dented, swapped=lambda i: "BA"[i % 2], coded=lambda i: 10 + 10 * (i % 2))
    first, swapped, coded = (compare(recoded, c).terms[0] for c in ("ill", "swapped", "coded"))
    for other, sign in ((swapped, -1), (coded, 1)):
        assert other.p == first.p and (other.values("P") == first.values("P")).all()
        for name in ("Effect", "T"):
            assert other.values(name) == pytest.approx(sign * first.values(name))


def test_groups_coded_one_to_four_are_groups_unless_a_trend_is_asked_for(dented):
    staged = having(dented, stage=lambda i: [1, 2, 3, 4, 3, 2][i % 6])
    found = compare(staged, "stage", adjust="age")
    assert [t.term for t in found.terms] == ["stage", "stage_2", "stage_3", "stage_4", "age"]
    assert [t.p < 0.05 for t in found.terms[:4]] == [True, True, False, True]
    assert "For a trend, write stage:number." in str(found)
    assert compare(staged, "Stage:number").terms[0].effect == "for each unit"


def test_cells_come_through_as_people_type_them(dented):
    clean = {n: {"ill": ["no", "yes"][int(n) % 2], "psa": int(n) ** 2 / 10} for n in dented.names}
    typed = {
        name: {"Ill": row["ill"].title() if int(name) % 3 else row["ill"].upper()}
        | {"PSA (ng/mL)": str(row["psa"]).replace(".", ",")}
        for name, row in clean.items()
    }
    clean["3"]["psa"], clean["4"]["psa"] = None, float("nan")
    typed["3"]["PSA (ng/mL)"], typed["4"]["PSA (ng/mL)"] = "n/a", ""
    first, second = (compare(dented, "ill", adjust="psa", covariates=c) for c in (clean, typed))
    assert second.terms[0].values("T") == pytest.approx(first.terms[0].values("T"))
    assert second.terms[0].cases == 22 and "Left out 2 cases with no PSA (ng/mL): 3, 4." in str(
        second
    )


@pytest.mark.parametrize(
    ("cell", "adjust", "cause"),
    [
        (lambda i: "rare" if i == 5 else "usual", "", "'rare' of x has only one subject"),
        (lambda i: "same", "", "is 'same' in every case"),
        (lambda i: "", "", "empty in every case"),
        (lambda i: i % 2 * 7, "age,ill", "x is collinear with ill:"),
        (lambda i: "ab"[i % 2] if i < 6 else "", "", "cannot fall under about 0.10"),
        (lambda i: i if i else "<0.1", "", "holds '<0.1' among its numbers"),
        (lambda i: i, "weight", "no column 'weight'. They have ill, age, x"),
        (lambda i: i, "X", "named twice"),
    ],
)
def test_a_test_that_cannot_be_made_names_its_cause(dented, cell, adjust, cause):
    with pytest.raises(SRDSError, match=cause):
        compare(having(dented, x=cell), "x", adjust=adjust)


def test_identical_shapes_are_named(rng):
    one = egg(rng)
    with pytest.raises(SRDSError, match="identical in shape"):
        compare([scanned(i, one, rng, x=i % 2) for i in range(10)], "x", **OPTIONS)


def test_each_subject_is_their_own_control(rng):
    cases = [
        scanned(2 * s + visit, egg(rng, 2 * visit, size), rng, subject=s, phase=visit, arm=s % 2)
        for s, size in enumerate(rng.normal(1, 0.15, 10))
        for visit in (0, 1)
    ]
    visits = study([*cases, scanned(99, egg(rng), rng, subject="alone", phase=0, arm=0)])
    found = compare(visits, "phase", adjust="arm")
    phase = found.terms[0]
    assert (phase.cases, phase.subjects) == (20, 10) and "Left out 1 case whose" in str(found)
    assert phase.values("P").min() < 0.05 and from_left(phase)[phase.values("T").argmax()] < 5
    doubled = compare(study(cases + [replace(c, name=f"{c.name} again") for c in cases]), "phase")
    assert doubled.terms[0].values("T").max() == pytest.approx(phase.values("T").max(), rel=0.02)
    assert compare(having(visits, subject=str), "phase").terms[0].values("P").min() > 0.05


def test_repeated_scans_and_copies_add_no_evidence(dented):
    once = compare(having(dented, x=lambda i: i // 2 % 2), "x").terms[0]
    base = having(dented, x=lambda i: i // 2 % 2, subject=str)
    twice = replace(
        base,
        names=base.names + tuple(f"{name} again" for name in base.names),
        digests=base.digests * 2,
        coefficients=np.tile(base.coefficients, (2, 1, 1, 1)),
        mirrored=np.tile(base.mirrored, 2),
        columns={"x": base.columns["x"] * 2},
    )
    rescanned = replace(
        twice, digests=twice.names, columns={k: c * 2 for k, c in base.columns.items()}
    )
    for each, cases in ((twice, 24), (rescanned, 48)):
        term = compare(each, "x").terms[0]
        assert (term.cases, term.subjects) == (cases, 24)
        assert term.values("T") == pytest.approx(once.values("T"), abs=1e-3)


def test_thickness_is_the_walls_own_and_has_no_caps(rng):
    cups = study(
        scanned(i, cup(rng, rng.normal(6 + 3 * (i % 2), 0.1)), rng, x=i % 2) for i in range(12)
    )
    wall = compare(cups, "x", measure="thickness").terms[0]
    assert wall.p < 0.01 and "mm thicker" in wall.sentence
    assert np.percentile(wall.values("Effect"), [5, 95]) == pytest.approx([3, 3], abs=0.4)
    widths = wall.values("Thickness")
    assert np.median(widths) == pytest.approx(7.5, abs=0.1) and widths.min() > 6
    inner = wall.surfaces["inner"]
    assert inner.vertex_normals()[:, 2].max() < 0.9 and len(inner.points) > 0.6 * 642


def test_organs_keep_their_own_poses_so_shape_and_position_are_asked_apart():
    rng = np.random.default_rng(1)

    def organs(shifted, bumped):
        place = rng.normal([0, 90, 6 * shifted], 0.5)
        return {"a": egg(rng), "b": moved(egg(rng, 3 * bumped, 0.8), place)}

    pairs = study(
        scanned(i, organs(i % 2, i // 2 % 2), rng, shifted=i % 2, bumped=i // 2 % 2)
        for i in range(24)
    )
    shifted, bumped = compare(pairs, "shifted,bumped").terms
    assert shifted.p > 0.05 and bumped.p < 0.01
    peaks = [np.abs(arrays["Effect"]).max() for arrays in bumped.point_arrays.values()]
    assert peaks == pytest.approx([0, 3], abs=0.7)
    shifted = compare(pairs, "shifted", measure="position").terms[0]
    assert shifted.p < 0.01 and shifted.values("Effect").max() == pytest.approx(6, abs=0.7)
    assert "mm further superior, relative to a" in shifted.sentence
    with pytest.raises(SRDSError, match="one layer inside another"):
        compare(pairs, "shifted", measure="thickness")


def test_a_stored_study_answers_as_it_did_and_cannot_be_refitted_in_silence(dented, tmp_path):
    save_study(dented, tmp_path / "study.npz")
    assert load_study(tmp_path).columns == dented.columns
    assert compare(tmp_path, "ill").table() == compare(dented, "ill").table()
    with pytest.raises(SRDSError, match="fitted already"):
        compare(tmp_path, "ill", degree=5)


def test_hypertrophic_hearts_have_thick_walls(data):
    layers = {"inner": "3", "outer": "2,3"}
    files = find_cases([data / "ventricles" / "ed.csv"], Settings(layers=layers))
    ill, sound = (
        [file for file in files if file.covariates["diagnosis"] == diagnosis][1:6]
        for diagnosis in ("hypertrophic", "normal")
    )
    found = compare(ill + sound, "diagnosis", measure="thickness", layers=layers, degree=10)
    wall = found.terms[0]
    assert wall.effect == "normal - hypertrophic" and wall.p < 0.05
    assert np.median(wall.values("Effect")) < -2 and wall.values("P").min() < 0.05
