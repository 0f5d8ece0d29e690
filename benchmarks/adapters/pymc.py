"""PyMC with the scores integrated out, by nutpie's NUTS or by full-rank ADVI. Compilation isn't timed."""

import logging
import time
from importlib.util import find_spec

import numpy as np

from bayesfa.arrays import Floats, Ints
from benchmarks.measure import CHAINS, Efficiency, Timing, efficiency, implied_entries, split_run, timed


def installed() -> bool:
    return all(find_spec(name) for name in ("pymc", "nutpie"))


def sample(data: Floats, n_factors: int, draws: int) -> Efficiency:
    """The MGP model, started at the principal components."""
    import pymc as pm

    n_samples, size = data.shape
    covariance = np.cov(data.T)
    values, vectors = np.linalg.eigh(covariance)
    start = (vectors * np.sqrt(values - values[0]))[:, ::-1][:, :n_factors]
    with pm.Model() as model:
        delta = pm.Gamma(
            "delta", np.where(np.arange(n_factors) == 0, 2.1, 3.1), 1, initval=np.ones(n_factors)
        )
        # Integrating out the local precisions leaves a Student t, and half as many parameters.
        loadings = pm.StudentT("loadings", nu=3, lam=delta.cumprod(), shape=start.shape, initval=start)
        noise = pm.InverseGamma("noise", 1, 0.3, shape=size, initval=1 - np.sum(start**2, axis=1))
        pm.Potential("data", _log_likelihood(loadings, noise, covariance, n_samples - 1, n_factors))
    return _nuts(model, draws)


def sample_notebook(data: Floats, draws: int) -> Efficiency:
    """The notebook's identified two-factor model, started in its main mode."""
    import pymc as pm

    with pm.Model() as model:
        loadings, noise = _notebook_prior(data)
        pm.Potential("data", _log_likelihood(loadings, noise, data.T @ data / len(data), len(data), 2))
    return _nuts(model, draws)


def advi_step(data: Floats, batch_size: int, steps: int) -> Timing:
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.WARNING)
    with pm.Model():
        loadings, noise = _notebook_prior(data)
        covariance = loadings @ loadings.T + noise * np.eye(data.shape[1])
        batch = pm.Minibatch(data, batch_size=batch_size)
        pm.MvNormal("data", np.zeros(data.shape[1]), covariance, observed=batch, total_size=len(data))
        inference = pm.FullRankADVI(random_seed=0)
        inference.fit(1, progressbar=False)
        _, seconds = timed(lambda: inference.refine(steps, progressbar=False))
    return Timing(seconds / steps, f"over {steps:,} steps")


def _log_likelihood(loadings, noise, covariance: Floats, count: int, n_factors: int):
    """By Woodbury's identity, so that it needs a k x k factorization and none of the rows."""
    import pytensor.tensor as pt

    weighted = loadings.T / noise
    root = pt.linalg.cholesky(np.eye(n_factors) + weighted @ loadings)
    whitened = pt.linalg.solve_triangular(root, weighted, lower=True)
    log_determinant = pt.log(noise).sum() + 2 * pt.log(pt.diagonal(root)).sum()
    trace = (np.diag(covariance) / noise).sum() - (whitened @ covariance * whitened).sum()
    return -0.5 * count * (log_determinant + trace)


def _notebook_prior(data: Floats):
    """Ordered-diagonal loadings and one noise variance, started at the maximum-likelihood fit."""
    import pymc as pm
    import pytensor.tensor as pt

    size = data.shape[1]
    values, vectors = np.linalg.eigh(data.T @ data / len(data))
    variance = values[:-2].mean()
    start = np.linalg.qr((vectors[:, -2:] * np.sqrt(values[-2:] - variance)).T, mode="r").T
    diagonal = np.diag(start)
    below = np.tril_indices(size, -1, 2)

    steps = pm.HalfNormal("steps", 1, shape=2, initval=np.maximum(np.diff(abs(diagonal), prepend=0), 0.1))
    free = pm.Normal("free", shape=len(below[0]), initval=(start / diagonal)[below])
    sigma = pm.HalfNormal("sigma", 1, initval=np.sqrt(variance))
    loadings = pt.as_tensor(np.eye(size, 2))[below].set(free) * steps.cumsum()
    return pm.Deterministic("loadings", loadings), pm.Deterministic("noise", sigma**2 * np.ones(size))


def _nuts(model, draws: int, clock=time.perf_counter) -> Efficiency:
    import nutpie

    compiled = nutpie.compile_pymc_model(model, jitter_rvs=set())
    settings = {"chains": CHAINS, "cores": 1, "seed": 1, "progress_bar": False, "save_warmup": False}
    nutpie.sample(compiled, tune=2, draws=2, maxdepth=2, **settings)
    warmup, kept = split_run(draws)
    trace, seconds = timed(lambda: nutpie.sample(compiled, tune=warmup, draws=kept, **settings), clock)
    return efficiency(
        implied_entries(trace.posterior["loadings"].values, trace.posterior["noise"].values), seconds
    )


def sample_confirmatory(data: Floats, factor_of: Ints, draws: int) -> Efficiency:
    """Each variable on one of some correlated factors, under bayesfa's priors, started at the right signs."""
    import pymc as pm
    import pytensor.tensor as pt

    (n_samples, size), n_factors, covariance = data.shape, factor_of.max() + 1, np.cov(data.T)
    pattern, upper = np.eye(n_factors)[factor_of], np.triu_indices(n_factors, 1)
    signs = np.sign(covariance[np.arange(size), pattern.argmax(axis=0)[factor_of]])
    with pm.Model() as model:
        own = pm.Normal("own", shape=size, initval=0.6 * signs)
        noise = pm.Exponential("noise", 2.0, shape=size, initval=np.full(size, 0.6))
        between = pt.zeros((n_factors, n_factors))[upper].set(
            pm.Uniform("between", -1, 1, shape=len(upper[0]))
        )
        root = pt.linalg.cholesky(np.eye(n_factors) + between + between.T)
        loadings = pm.Deterministic("loadings", (own[:, None] * pattern) @ root)
        pm.Potential("data", _log_likelihood(loadings, noise, covariance, n_samples - 1, n_factors))
    return _nuts(model, draws, time.process_time)
