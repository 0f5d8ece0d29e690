import numpy as np
import pytest
from scipy import stats
from simulated import specify

from bayesfa.data.problem import prepare
from bayesfa.data.reduction import reduce_table
from bayesfa.data.table import Table
from bayesfa.priors import HalfNormal, InverseGamma, Normal, OrderedDiagonal
from bayesfa.samplers.gradient.unconstrained import Evaluator, Unconstrained
from bayesfa.samplers.starts import Point

VARIABLES = 6
MODELS = {
    "normal": specify(3, Normal(0.7), InverseGamma(2.0, 0.5)),
    "learned scale": specify(2, Normal(None)),
    "triangular": specify(3, Normal(None), HalfNormal(0.8), triangular=True),
    "ordered": specify(3, OrderedDiagonal(0.6), HalfNormal(), pooled=True, triangular=True),
    "fixed outcome": specify(1, Normal(), outcome_variance=0.4),
    "pooled": specify(2, Normal(), pooled=True, outcome_variance=0.4),
    "no factors": specify(0, Normal()),
}


def build(model, missing, terms=2, rows=300):
    """Return the rows, their design, a target, and two vectors."""
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(rows), rng.normal(size=rows)])[:, :terms]
    values = rng.normal(size=(rows, 2)) @ rng.normal(size=(2, VARIABLES)) + rng.normal(size=(rows, VARIABLES))
    values += design @ rng.normal(size=(terms, VARIABLES))
    values[:, 1:][rng.random((rows, VARIABLES - 1)) < missing] = np.nan
    problem = prepare(reduce_table(Table(values, design, np.zeros(VARIABLES, np.intp))), "each")
    near = Point(rng.normal(size=(VARIABLES, model.n_factors)), np.ones(VARIABLES), np.eye(model.n_factors))
    target = Unconstrained(problem, model, near)
    return values, design, target, rng.normal(0.0, 0.5, (2, target.size))


def dense_likelihood(values, design, problem, drawn):
    covariance = drawn.loadings @ drawn.loadings.T + np.diag(drawn.noise)
    residuals = (values - design @ problem.offset) / problem.unit
    if not problem.latent:  # integrating out a flat mean cancels one determinant for each term
        result = stats.multivariate_normal(cov=covariance).logpdf(residuals).sum()
        return result + 0.5 * design.shape[1] * np.linalg.slogdet(covariance)[1]
    residuals -= design @ problem.to_coefficients @ drawn.means.T
    return sum(
        stats.multivariate_normal(cov=covariance[np.ix_(seen, seen)]).logpdf(row[seen])
        for row, seen in zip(residuals, ~np.isnan(residuals), strict=True)
    )


def dense_prior(target, vector, drawn):
    model, loadings, size = target.spec, drawn.loadings, target.spec.n_factors
    diagonal = loadings[target.layout.cells[:size, 0], np.arange(size)]
    if isinstance(model.loading_prior, OrderedDiagonal):
        steps, below = np.diff(diagonal, prepend=0.0), np.tril_indices(VARIABLES, -1, size)
        result = stats.halfnorm.logpdf(steps, scale=model.loading_prior.scale).sum() + np.log(steps).sum()
        result += stats.norm.logpdf(loadings, scale=diagonal)[below].sum()
    else:
        free = loadings[np.tril_indices(VARIABLES, 0, size)] if model.pattern.triangular else loadings.ravel()
        if model.loading_prior.scale is None:
            result = stats.multivariate_t(shape=0.25 * np.eye(len(free)), df=2).logpdf(free)
        else:
            result = stats.norm.logpdf(free, scale=model.loading_prior.scale).sum()
        if not model.pattern.triangular:
            result += np.log(diagonal) @ np.arange(size)[::-1] + np.log(diagonal[:-1]).sum()
    noise = drawn.noise[: VARIABLES - (model.outcome is not None)][: 1 if model.noise.pooled else None]
    if isinstance(model.noise.prior, HalfNormal):
        return result + np.sum(
            stats.halfnorm.logpdf(noise**0.5, scale=model.noise.prior.scale) + np.log(noise) / 2
        )
    if model.noise.prior is None:
        excess = np.exp(vector[len(target.layout.cells) + len(noise)])
        shape, rate, result = 0.5, excess, result - excess + np.log(excess)
    else:
        shape, rate = model.noise.prior.shape, model.noise.prior.rate
    return result + np.sum(stats.invgamma.logpdf(noise, shape, scale=rate) + np.log(noise))


@pytest.mark.parametrize(("missing", "terms"), [(0.0, 2), (0.2, 2), (0.2, 0)])
@pytest.mark.parametrize("name", MODELS)
def test_density_matches_dense_algebra(name, missing, terms):
    values, design, target, vectors = build(MODELS[name], missing, terms)
    expected = [
        dense_likelihood(values, design, target.problem, drawn) + dense_prior(target, vector, drawn)
        for vector, drawn in zip(vectors, map(target.unpack, vectors), strict=True)
    ]
    assert np.diff(Evaluator(target)(vectors)[0]) == pytest.approx(np.diff(expected), abs=1e-4)


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize("name", MODELS)
def test_gradient_matches_finite_differences(name, missing):
    *_, target, vectors = build(MODELS[name], missing)
    evaluator, steps = Evaluator(target), 1e-5 * np.eye(target.size)
    expected = (evaluator(vectors[0] + steps)[0] - evaluator(vectors[0] - steps)[0]) / 2e-5
    np.testing.assert_allclose(evaluator(vectors)[1][0], expected, rtol=1e-6, atol=1e-5)


def test_batches_that_cover_the_rows_average_to_the_whole():
    *_, target, vectors = build(MODELS["normal"], 0.2)
    batches = np.arange(3 * target.rows).reshape(target.rows, 3) % target.rows
    values, gradients = Evaluator(target, 3)(np.tile(vectors[0], (target.rows, 1)), batches)
    whole = Evaluator(target)(vectors[:1])
    np.testing.assert_allclose(values.mean(), whole[0][0])
    np.testing.assert_allclose(gradients.mean(axis=0), whole[1][0], atol=1e-9)


def test_a_weak_first_variable_is_not_an_anchor():
    problem = build(MODELS["normal"], 0.0)[2].problem
    loadings = np.array([[0.01, 0.0], [0.8, 0.1], [0.7, 0.1], [0.1, 0.6], [0.1, 0.5], [0.3, 0.3]])
    point = Point(loadings, np.full(VARIABLES, 0.5), np.eye(2))
    target = Unconstrained(problem, specify(2, Normal()), point)
    turned = target.unpack(target.pack(point)).loadings
    assert target.layout.cells[:2, 0].tolist() == [1, 3]
    np.testing.assert_allclose(turned @ turned.T, loadings @ loadings.T, atol=1e-12)
