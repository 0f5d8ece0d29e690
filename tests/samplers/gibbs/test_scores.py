"""The collapsed scores and the marginal likelihood, against every row written out."""

import numpy as np
import pytest
from compiled import from_python
from scipy import linalg, stats
from simulated import specify

from bayesfa.data.problem import prepare
from bayesfa.data.reduction import reduce_table
from bayesfa.data.table import Table
from bayesfa.priors import SSVS, MatrixT, Normal
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.gibbs.scores import condition, draw_scores, find_deviation
from bayesfa.samplers.starts import Point

FACTORS, VARIABLES = 3, 5
CORRELATIONS = np.array([[1.0, 0.5, -0.2], [0.5, 1.0, 0.3], [-0.2, 0.3, 1.0]])
# Wide; no zero row; fewer zero rows than factors; one too few for a root; just enough; plenty.
ROWS = [4, 6, 8, 11, 12, 40]


def set_up(rows, prior, correlations):
    """Return a chain, its start, and the data less their mean as one row fewer."""
    rng = np.random.default_rng(rows)
    values = 3.0 + rng.normal(size=(rows, VARIABLES)) @ rng.normal(size=(VARIABLES, VARIABLES))
    problem = prepare(reduce_table(Table(values, np.ones((rows, 1)), np.zeros(VARIABLES, np.intp))), "given")
    start = Point(rng.normal(size=(VARIABLES, FACTORS)), rng.uniform(0.5, 3.0, VARIABLES), correlations)
    return (
        Chain(problem, specify(FACTORS, prior, correlated=prior.sparse), start, rng),
        start,
        linalg.helmert(rows) @ values,
    )


def dense_log_likelihood(centred, loadings, noise, correlations):
    normal = stats.multivariate_normal(cov=loadings @ correlations @ loadings.T + np.diag(noise))
    return normal.logpdf(centred).sum() + 0.5 * centred.size * np.log(2.0 * np.pi)


@pytest.mark.parametrize("rows", ROWS)
def test_log_likelihood(rows):
    chain, start, centred = set_up(rows, SSVS(), CORRELATIONS)
    assert chain.run(1).log_likelihood[0] == pytest.approx(dense_log_likelihood(centred, *start), rel=1e-11)


@pytest.mark.parametrize("prior", [Normal(), MatrixT()], ids=repr)
def test_reported_draws_are_those_that_the_next_sweep_starts_from(prior):
    chain, _, centred = set_up(40, prior, np.eye(FACTORS))
    draws = chain.run(20)
    pairs = zip(draws.loadings, draws.noise, strict=True)
    dense = [dense_log_likelihood(centred, *pair, np.eye(FACTORS)) for pair in pairs]
    np.testing.assert_allclose(draws.log_likelihood[1:], dense[:-1], rtol=1e-9)


@pytest.mark.parametrize("rows", ROWS)
def test_gram_and_cross_are_those_of_explicit_scores(rows):
    """A fresh draw is followed by an overrelaxed one, so that their dependence is checked as well."""
    chain, start, centred = set_up(rows, SSVS(), CORRELATIONS)
    rng, state, count, relax = chain.rng, chain.state, 1500, -0.8
    weighted = start.loadings / start.noise[:, None]
    covariance = np.linalg.inv(np.linalg.inv(CORRELATIONS) + start.loadings.T @ weighted)
    first, fresh = rng.multivariate_normal(np.zeros(FACTORS), covariance, (2, 4 * count, rows - 1))
    deviations = np.stack([first, relax * first + np.sqrt(1.0 - relax**2) * fresh], axis=1)
    scores = centred @ weighted @ covariance + deviations
    explicit = np.concatenate([scores.mT @ scores, scores.mT @ centred], axis=3)

    collapsed = np.empty((count, *explicit.shape[1:]))
    for pair in collapsed:
        for out, own in zip(pair, (0.0, relax), strict=True):
            from_python(condition)(state.given, state.rows, state.factors, state.noise.precision)
            from_python(find_deviation)(state.given, state.rows)
            from_python(draw_scores)(rng, state.given, state.rows, state.factors, own)
            out[:] = np.hstack([state.factors.gram, state.factors.cross])

    def moments(draws):
        both = (draws - explicit.mean(axis=0)).reshape(len(draws), -1)
        a, b = np.triu_indices(both.shape[1])
        return np.hstack([both, both[:, a] * both[:, b]])

    ours, theirs = moments(collapsed), moments(explicit)
    error = theirs.std(axis=0) * np.sqrt(1.0 / len(ours) + 1.0 / len(theirs))
    assert np.abs((ours.mean(axis=0) - theirs.mean(axis=0)) / error).max() < 5.5
