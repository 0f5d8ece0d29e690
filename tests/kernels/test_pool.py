import numpy as np
import pytest
from scipy import stats

from bayesfa.kernels.elementary import exp, log
from bayesfa.kernels.jit import entry
from bayesfa.kernels.lanes import LANES, load, store
from bayesfa.kernels.pool import gammas, make_pool, normals, one_normal, uniforms


@entry
def fill_elementary(values, out):
    for i in range(0, len(values), LANES):
        store(out, (0, i), exp(load(values, (i,))))
        store(out, (1, i), log(load(out, (0, i))))


@entry
def fill_variates(pool, shape, out):
    for i in range(0, out.shape[1], LANES):
        store(out, (0, i), uniforms(pool))
        store(out, (1, i), normals(pool))
        store(out, (2, i), gammas(pool, shape))
        for lane in range(LANES):
            out[3, i + lane] = one_normal(pool)


def test_exp_and_log_have_eleven_digits():
    rng = np.random.default_rng(0)
    values = np.r_[np.linspace(-300, 300, 4001), rng.normal(size=4000)]
    out = np.empty((2, len(values)))
    fill_elementary(values, out)
    np.testing.assert_allclose(out[0], np.exp(values), rtol=2e-11)
    np.testing.assert_allclose(out[1], np.log(out[0]), rtol=1e-14, atol=2e-11)


@pytest.mark.parametrize("shape", [0.3, 1.0, 2.0, 5.5, 900.0])
def test_variates_have_their_distributions_and_are_independent(shape):
    rng = np.random.default_rng(1)
    out = np.empty((4, 200_000))
    fill_variates(make_pool(rng), shape, out)
    laws = stats.uniform, stats.norm, stats.gamma(shape), stats.norm
    shares = np.array([law.cdf(own) for law, own in zip(laws, out, strict=True)])
    assert min(stats.kstest(own, "uniform").pvalue for own in shares) > 1e-4
    lagged = np.vstack([np.roll(shares, lag, axis=1) for lag in (0, 1, 8, 32, 256)])
    assert np.abs(np.corrcoef(lagged) - np.eye(len(lagged))).max() < 0.012
