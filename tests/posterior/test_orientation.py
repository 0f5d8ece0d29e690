import tracemalloc

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import orthogonal_procrustes

import bayesfa as bf
from bayesfa.model.rotation import OBLIQUE, ROTATIONS
from bayesfa.model.rotation_target import RotationTarget
from bayesfa.posterior.orientation import orient

PATTERN = np.repeat(np.diag([0.85, 0.7, 0.5]), 4, axis=0) * np.tile([1, 1, -1, 1], 3)[:, None]
PHI = np.array([[1, 0.6, 0.1], [0.6, 1, 0.3], [0.1, 0.3, 1]])
every_rotation = pytest.mark.parametrize("rotation", [*ROTATIONS, None])


def noisy(truth, n_draws=100, sd=0.02):
    return truth + sd * np.random.default_rng(0).normal(size=(2, n_draws, *truth.shape))


def spun(draws, seed=1):
    k = draws.shape[-1]
    return draws @ np.linalg.qr(np.random.default_rng(seed).normal(size=(*draws.shape[:2], k, k))).Q


def oriented(draws, rotation, correlations=None, **options):
    options = {"align": True, "fixed_axes": False} | options
    return orient(draws.copy(), correlations, rotation=rotation, **options)


def covariance(result):
    pattern = result.loadings
    return (pattern if result.correlations is None else pattern @ result.correlations) @ pattern.mT


@every_rotation
@pytest.mark.parametrize("align", [True, False])
def test_each_draw_keeps_its_covariance(rotation, align):
    draws = noisy(PATTERN)
    result = oriented(draws, rotation, np.tile(PHI, (2, 100, 1, 1)), align=align)
    assert_allclose(covariance(result), draws @ PHI @ draws.mT, atol=1e-12)
    untouched = rotation is None and not align
    assert (result.correlations is not None) == (rotation in OBLIQUE or untouched)
    assert (result.order is not None) == untouched


@every_rotation
def test_the_result_ignores_where_the_draws_pointed(rotation):
    draws = noisy(PATTERN @ np.linalg.cholesky(PHI))
    first, second = oriented(spun(draws, 1), rotation), oriented(spun(draws, 2), rotation)
    assert_allclose(first.loadings, second.loadings, atol=1e-3)
    assert first.loadings.std(axis=(0, 1)).max() < 0.05


@pytest.mark.parametrize("rotation", ["oblimin", "geomin"])
def test_correlated_simple_structure_is_recovered_in_order_and_sign(rotation):
    result = oriented(spun(noisy(PATTERN @ np.linalg.cholesky(PHI))), rotation)
    assert_allclose(result.loadings.mean(axis=(0, 1)), PATTERN, atol=0.02)
    assert_allclose(result.correlations.mean(axis=(0, 1)), PHI, atol=0.03)


@pytest.mark.parametrize("rotation", ["varimax", "oblimin", "geomin"])
def test_local_optima_do_not_split_the_draws(rotation):
    for truth in np.random.default_rng(1).normal(scale=0.4, size=(5, 30, 5)):
        loadings = oriented(spun(noisy(truth, 20, sd=1e-4)), rotation).loadings
        assert loadings.std(axis=(0, 1)).max() < 0.01


def test_principal_axes_are_orthogonal_in_every_draw():
    loadings = oriented(spun(noisy(PATTERN)), "principal").loadings
    assert_allclose(np.triu(loadings.mT @ loadings, 1), 0, atol=1e-12)


def test_without_a_rotation_dense_draws_face_their_mean():
    loadings = oriented(spun(noisy(PATTERN)), None).loadings
    mean = loadings.mean(axis=(0, 1))
    assert_allclose(mean, PATTERN, atol=0.02)
    assert_allclose(orthogonal_procrustes(loadings[1, 7], mean)[0], np.eye(3), atol=0.02)


def test_sparse_draws_are_only_reordered_and_flipped():
    rng = np.random.default_rng(2)
    draws = noisy(PATTERN) * (PATTERN != 0)
    shuffles = rng.permuted(np.tile(np.arange(3), (2, 100, 1)), axis=2)
    matrices = np.eye(3)[shuffles] * rng.choice([-1, 1], size=(2, 100, 1, 3))
    result = oriented(draws @ matrices, None, matrices.mT @ PHI @ matrices, fixed_axes=True)
    assert_array_equal(result.loadings, draws)
    assert (result.correlations == PHI).all()
    assert_array_equal(result.order, shuffles)


@every_rotation
def test_one_factor_with_a_tiny_first_loading(rotation):
    draws = noisy(np.array([[-0.05], [0.7], [0.8], [-0.6]]), sd=0.05)
    result = oriented(draws * np.array([1, -1])[:, None, None, None], rotation)
    assert_array_equal(result.loadings, draws)
    assert result.correlations is None


@every_rotation
def test_no_factors(rotation):
    assert oriented(np.empty((2, 5, 4, 0)), rotation).loadings.shape == (2, 5, 4, 0)


@every_rotation
def test_left_out_variables_change_nothing(rotation):
    draws = spun(noisy(PATTERN @ np.linalg.cholesky(PHI)))
    padded = oriented(np.insert(draws, [0, 5], 0.0, axis=2), rotation).loadings
    assert_allclose(padded, np.insert(oriented(draws, rotation).loadings, [0, 5], 0.0, axis=2), atol=1e-3)
    assert not padded[:, :, [0, 6]].any()


@every_rotation
@pytest.mark.parametrize("kept", [[1, 1, 0], [1, 0, 0], [0, 0, 0], [1, 1, 1e-9]])
@pytest.mark.parametrize("spin", [True, False])
def test_empty_factors_do_no_harm(rotation, kept, spin):
    draws = noisy(PATTERN, 20) * kept
    draws[0, 3] = 0.0
    result = oriented(spun(draws) if spin else draws, rotation)
    assert_allclose(covariance(result), draws @ draws.mT, atol=1e-8)
    assert np.abs(result.loadings).max() < 1.5


@pytest.mark.parametrize("rotation", ["oblimin", "varimax", "promax", "principal", None])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_overall_units_do_not_matter(rotation, scale):
    draws = spun(noisy(PATTERN @ np.linalg.cholesky(PHI), 20))
    assert_allclose(
        oriented(draws * scale, rotation).loadings / scale, oriented(draws, rotation).loadings, atol=1e-3
    )


@pytest.mark.parametrize("rotation", ["oblimin", None])
def test_large_float32_draws_are_handled_in_place_on_any_number_of_threads(rotation):
    draws = spun(noisy(np.tile(PATTERN, (250, 1)), 500)).astype(np.float32)
    threaded = oriented(draws, rotation, n_threads=2)
    tracemalloc.start()
    result = orient(draws, None, rotation=rotation, align=True, fixed_axes=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < draws.nbytes
    assert np.shares_memory(result.loadings, draws)
    assert_array_equal(result.loadings, threaded.loadings, strict=True)


def test_align_takes_arrays_with_or_without_chains_and_leaves_them_alone():
    draws = np.asfortranarray(spun(noisy(PATTERN)))
    draws.flags.writeable = False
    assert_allclose(bf.align(draws).mean(axis=(0, 1)), PATTERN, atol=0.01)
    assert_allclose(bf.align(draws[0]).mean(axis=0), PATTERN, atol=0.01)
    assert_array_equal(bf.align([[[0, -2], [1, 0]]], rotation=None), [[[2, 0], [0, 1]]])


def test_align_keeps_labels_and_finds_the_draws_by_name():
    draws = spun(noisy(PATTERN))
    labelled = xr.DataArray(
        draws.copy(), dims=("chain", "draw", "item", "k"), coords={"item": list("abcdefghijkl")}
    )
    expected = labelled.copy(data=bf.align(draws))
    xr.testing.assert_allclose(bf.align(labelled), expected)
    stacked = {"sample": ("chain", "draw")}
    xr.testing.assert_allclose(bf.align(labelled.stack(stacked)), expected.stack(stacked))
    assert_array_equal(labelled, draws)


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        (PATTERN, "must have shape"),
        (np.empty((0, 4, 2)), "at least one draw"),
        (noisy(PATTERN).mT, "swapped"),
        (np.where(PATTERN < 0, np.nan, PATTERN)[None], r"missing or infinite value at \[0, 2, 0\]"),
        (np.ma.masked_less(PATTERN[None], 0), "missing or infinite"),
        (np.full((2, 3, 1), "a"), "real numbers"),
        (xr.DataArray(np.ones((2, 5, 4)), dims=("chain", "draw", "item")), "a variable and a factor"),
    ],
)
def test_align_names_what_is_wrong(draws, message):
    with pytest.raises(ValueError, match=message):
        bf.align(draws)


def test_an_unknown_rotation_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'varimax'.*got 'verimax'"):
        bf.align(noisy(PATTERN), rotation="verimax")


GROUPS = np.repeat(np.diag([0.7, 0.6, 0.5]), 4, axis=0) * np.tile([1.0, 0.7, 0.9, 0.6], 3)[:, None]
BIFACTOR = np.c_[np.tile([0.2, 0.4, 0.3], 4), GROUPS]


def test_a_general_factor_stays_first_though_it_is_not_the_largest():
    result = oriented(spun(noisy(BIFACTOR * [1, 1.3, 1, 1], sd=0.01)), "bifactor")
    assert_allclose(result.loadings.mean(axis=(0, 1)), BIFACTOR * [1, 1.3, 1, 1], atol=0.02)
    assert result.correlations is None


@pytest.mark.parametrize("align", [True, False])
def test_a_target_sets_the_order_and_any_sign_that_it_has(align):
    order, signs = [2, 0, 1], np.array([1, -1, 1])
    truth = PATTERN[:, order] * signs
    values = np.where(truth == 0, 0.0, np.where(signs < 0, truth, np.nan))
    result = oriented(spun(noisy(PATTERN @ np.linalg.cholesky(PHI))), RotationTarget(values), align=align)
    assert_allclose(result.loadings.mean(axis=(0, 1)), truth, atol=0.02)
    assert_allclose(
        result.correlations.mean(axis=(0, 1)), PHI[order][:, order] * np.outer(signs, signs), atol=0.02
    )


def test_a_target_with_a_general_factor_is_orthogonal():
    truth = BIFACTOR[:, [3, 0, 1, 2]]
    result = oriented(spun(noisy(truth)), RotationTarget(np.where(truth == 0, 0.0, np.nan)))
    assert_allclose(result.loadings.mean(axis=(0, 1)), truth, atol=0.02)
    assert result.correlations is None


def test_a_target_orders_many_factors():
    truth = 0.7 * np.eye(20)[np.random.default_rng(0).permutation(80) % 20]
    result = oriented(spun(noisy(truth, 8)), RotationTarget(np.where(truth == 0, 0.0, np.nan)))
    assert_allclose(result.loadings.mean(axis=(0, 1)), truth, atol=0.04)


def test_a_target_signs_a_single_factor():
    truth = -GROUPS.sum(axis=1, keepdims=True)
    assert_allclose(
        oriented(spun(noisy(truth)), RotationTarget(truth)).loadings.mean(axis=(0, 1)), truth, atol=0.02
    )
