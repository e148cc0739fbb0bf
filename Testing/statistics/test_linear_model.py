from itertools import product

import numpy as np
import pytest
from scipy.stats import ttest_rel

from SRDSLib.statistics.linear_model import Design, vertex_tests, whole_shape_test


def independent(tested, nuisance=None):
    tested = np.reshape(tested, (len(tested), -1)).astype(float)
    nuisance = tested[:, :0] if nuisance is None else nuisance
    return Design(tested, nuisance, np.zeros(len(tested), int))


@pytest.fixture
def confounded(rng):
    nuisance = rng.normal(size=(40, 2))
    tested = nuisance[:, 0] + rng.normal(size=40)
    values = rng.normal(size=(40, 60)) + 3 * nuisance[:, :1] + rng.normal(size=(40, 1))
    return tested, nuisance, values + np.outer(tested, np.linspace(-1, 1, 60))


def test_effects_t_and_f_are_those_of_statsmodels(confounded):
    ols = pytest.importorskip("statsmodels.regression.linear_model").OLS
    tested, nuisance, values = confounded
    groups = np.eye(3)[np.arange(40) % 3, 1:]
    one = vertex_tests(independent(tested, nuisance), values, 99)
    joint = vertex_tests(independent(groups, nuisance), values, 99)
    contrast = vertex_tests(independent(groups, nuisance).contrast(1), values, 99)
    for vertex in range(0, 60, 7):
        fitted = ols(values[:, vertex], np.column_stack([tested, nuisance, np.ones(40)])).fit()
        assert one.effects[0, vertex] == pytest.approx(fitted.params[0])
        assert one.t[vertex] == pytest.approx(fitted.tvalues[0])
        fitted = ols(values[:, vertex], np.column_stack([groups, nuisance, np.ones(40)])).fit()
        assert joint.f[vertex] == pytest.approx(fitted.f_test(np.eye(5)[:2]).fvalue)
        assert contrast.t[vertex] == pytest.approx(fitted.tvalues[1])


def test_corrected_p_is_nilearns_within_sampling_error(confounded):
    permuted_ols = pytest.importorskip("nilearn.mass_univariate").permuted_ols
    tested, nuisance, values = confounded
    theirs = permuted_ols(tested[:, None], values, nuisance, n_perm=4000, random_state=0)
    ours = vertex_tests(independent(tested, nuisance), values, 4000)
    expected = 10 ** -theirs["logp_max_t"][0]
    assert ours.t == pytest.approx(theirs["t"][0])
    assert np.sum((expected > 0.01) & (expected < 0.9)) > 10
    assert (abs(ours.p - expected) < 4 * np.sqrt(2 * expected * (1 - expected) / 4000) + 1e-3).all()


def test_pairs_give_the_paired_t_and_the_p_of_every_change_of_sign(rng):
    values = rng.normal(size=(16, 5)) + np.repeat(rng.normal(0, 9, (8, 5)), 2, axis=0)
    values[1::2] += np.linspace(0, 2, 5)
    design = Design(np.tile([[0.0], [1]], (8, 1)), np.zeros((16, 0)), np.arange(16) // 2)
    found = vertex_tests(design, values, 20_000)
    assert found.t == pytest.approx(ttest_rel(values[1::2], values[::2]).statistic)
    flipped = np.array(list(product([1, -1], repeat=8)))[..., None] * (values[1::2] - values[::2])
    largest = np.abs(flipped.mean(axis=1) / flipped.std(axis=1, ddof=1) * 8**0.5).max(axis=1)
    assert found.p == pytest.approx(np.mean(largest[:, None] > abs(found.t) - 1e-9, 0), abs=0.012)


def test_false_alarms_are_one_in_twenty_beside_a_confounder(rng):
    alarms = []
    for _ in range(600):
        age = rng.normal(size=(24, 1))
        values = rng.standard_t(4, (24, 30)).cumsum(axis=1) + 5 * age
        design = independent(age + rng.normal(size=(24, 1)) > 0, age)
        whole, _ = whole_shape_test(design, values, 199)
        alarms.append([vertex_tests(design, values, 199).p.min() <= 0.05, whole <= 0.05])
    assert np.mean(alarms, axis=0) == pytest.approx([0.05, 0.05], abs=0.025)


def test_the_whole_shape_finds_a_small_change_beside_large_differences_of_size(rng):
    groups = np.arange(60) % 2
    values = rng.normal(0, 0.3, (60, 200)) + rng.normal(0, 5, (60, 1))
    values[:, :10] += groups[:, None]
    assert vertex_tests(independent(groups), values, 999).p.min() > 0.05
    assert whole_shape_test(independent(groups), values, 999)[0] < 0.01


@pytest.mark.parametrize(("sizes", "smallest"), [((3, 3), 2 / 20), ((3, 4), 1 / 35)])
def test_the_smallest_p_is_that_of_the_ways_to_split_the_cases(sizes, smallest):
    design = independent(np.repeat([0, 1], sizes))
    assert design.smallest_p(20_000) == pytest.approx(smallest, rel=0.1)
