import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.optimize import minimize

from bayesfa.model.rotation import best_start, rotate
from bayesfa.model.rotation_target import RotationTarget


def loss(pattern, rotation):
    if isinstance(rotation, RotationTarget):
        return np.nansum((pattern - rotation.values) ** 2)
    squares = pattern[:, 1:] ** 2 if rotation == "bifactor" else pattern**2
    if rotation == "varimax":
        return -(squares / squares.sum(axis=1, keepdims=True)).var(axis=0).sum() * len(pattern)
    if rotation == "geomin":
        return ((squares + 0.01).prod(axis=1) ** (1 / pattern.shape[1])).sum()
    return np.triu(squares.T @ squares, 1).sum()


def unrotated(n_draws, n_variables, n_factors):
    rng = np.random.default_rng(0)
    pattern = 0.7 * np.eye(n_factors)[np.arange(n_variables) % n_factors]
    root = np.linalg.cholesky(0.4 + 0.6 * np.eye(n_factors))
    draws = (pattern + 0.12 * rng.normal(size=(n_draws, n_variables, n_factors))) @ root
    return draws @ np.linalg.qr(rng.normal(size=(n_draws, n_factors, n_factors))).Q


# The larger size takes the layout with one draw in all lanes.
@pytest.mark.parametrize("n_variables", [13, 203])
@pytest.mark.parametrize(
    "rotation", ["varimax", "oblimin", "geomin", "bifactor", "zeros", "values", "general"]
)
def test_a_general_optimizer_finds_nothing_better_nearby(rotation, n_variables):
    draws, own = unrotated(3, n_variables, 4), np.eye(4, dtype=bool)[np.arange(n_variables) % 4]
    targets = {
        "zeros": np.where(own, np.nan, 0.0),
        "values": np.where(own, [0.7, -0.5, np.nan, 0.9], 0.0),
        "general": np.where(own | [False, True, False, False], np.nan, 0.0),
    }
    if rotation in targets:
        rotation = RotationTarget(targets[rotation])
    patterns, correlations = rotate(draws, rotation)
    for d, pattern in enumerate(patterns):
        phi = np.eye(4) if correlations is None else correlations[d]
        assert_allclose(pattern @ phi @ pattern.T, draws[d] @ draws[d].T, atol=1e-12)
        assert_allclose(np.diag(phi), 1)

        def moved(step, pattern=pattern, phi=phi):
            step = step.reshape(4, 4)
            mixing = expm(step - step.T if correlations is None else step)
            return pattern @ np.linalg.inv(mixing) * np.sqrt(np.diag(mixing @ phi @ mixing.T))

        best = minimize(lambda step: loss(moved(step), rotation), np.zeros(16))
        assert_allclose(moved(best.x), pattern, atol=2e-3)


def test_promax_regresses_fourth_powers_on_varimax():
    draws = unrotated(2, 12, 3)
    for varimax, pattern, phi in zip(rotate(draws, "varimax")[0], *rotate(draws, "promax"), strict=True):
        fitted = varimax @ np.linalg.lstsq(varimax, np.sign(varimax) * varimax**4)[0]
        fitted *= np.linalg.norm(pattern, axis=0) / np.linalg.norm(fitted, axis=0)
        assert_allclose(pattern, fitted, atol=1e-8)
        assert_allclose(pattern @ phi @ pattern.T, varimax @ varimax.T)
        assert_allclose(np.diag(phi), 1)


@pytest.mark.parametrize("rotation", ["varimax", "oblimin", "geomin", "bifactor"])
def test_the_best_start_escapes_local_optima(rotation):
    gains = []
    for reference in np.random.default_rng(1).normal(scale=0.4, size=(60, 1, 40, 8)):
        plain = rotate(reference, rotation)[0][0]
        best = rotate(reference, rotation, best_start(reference[0], rotation))[0][0]
        gains.append(loss(plain, rotation) - loss(best, rotation))
    assert min(gains) > -1e-3
    assert max(gains) > 1e-2
