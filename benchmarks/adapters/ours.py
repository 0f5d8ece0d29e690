"""bayesfa, through its public interface. A small untimed fit loads the compiled code first."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import bayesfa as bf
from bayesfa.arrays import Floats
from benchmarks.measure import (
    CHAINS,
    Efficiency,
    Timing,
    best_call,
    duration,
    efficiency,
    implied_entries,
    timed,
)

COMMON = {"n_jobs": 1, "random_state": 0, "progress": False}


def sample(data: Floats, n_factors: int, draws: int, thin: int) -> Efficiency:
    return _sample(_mgp_model(n_factors), data, draws, thin)


def sample_ordinal(data: Floats, n_factors: int, draws: int, thin: int) -> Efficiency:
    model = bf.FactorAnalysis(n_factors, prior="normal", ordinal="all", rotation=None, **COMMON)
    return _sample(model, data, draws, thin, latent=True)


def sample_notebook(data: Floats, draws: int, thin: int) -> Efficiency:
    return _sample(_notebook_model(), data, draws, thin)


def sweep(data: Floats, n_factors: int, sweeps: int) -> Timing:
    """The gap between two fits that differ only in thinning, so set-up and post-processing cancel."""
    draws, extra = 20, max(sweeps // 20, 1)
    model = _mgp_model(n_factors).set_params(chains=CHAINS, warmup=20, draws=draws)
    short, long = (_fit(model.set_params(thin=thin), data) for thin in (1, 1 + extra))
    return Timing((long - short) / (CHAINS * draws * extra))


def fixed_run(data: Floats, n_factors: int, sweeps: int, n_jobs: int) -> Timing:
    model = _mgp_model(n_factors).set_params(
        warmup=sweeps // 5, draws=1000, thin=sweeps // 1250, n_jobs=n_jobs
    )
    return Timing(_fit(model, data))


def fit(data: Floats, n_factors: int | None, **options) -> Timing:
    """A default fit, run to convergence, with its rotation and diagnostics."""
    model = bf.FactorAnalysis(n_factors or "auto", **options, **COMMON)
    seconds = _fit(model, data)
    return Timing(seconds, f"{model.n_components_} factors, {_verdict(model)}")


def tune(data: Floats) -> Timing:
    """Search 100 variances by 10 folds, then run one chain of 1,000 sweeps. The outcome is last."""
    model = bf.FactorRegression(
        outcome_variance="cv",
        cv=10,
        grid=np.linspace(0.01, 1, 100),
        prior="mgp",
        noise_prior=bf.priors.InverseGamma(1, 0.3),
        center=False,
        scale=False,
        **COMMON,
    )
    arrays, cheaper = (data[:, :-1], data[:, -1]), {"grid": [0.5, 1.0], "cv": 2}
    whole = _fit(model, *arrays, **cheaper)
    note = f"{duration(whole)} with four final chains run to {_verdict(model)}"
    return Timing(_fit(model.set_params(chains=1, warmup=200, draws=800, thin=1), *arrays, **cheaper), note)


def advi_step(data: Floats, batch_size: int, steps: int) -> Timing:
    model = _notebook_model().set_params(method=bf.ADVI(batch_size=batch_size, max_steps=steps))
    seconds = _fit(model, data)
    # The stopping rule may end the run early.
    taken = len(model.elbo_)
    return Timing(seconds / taken, f"over {taken:,} steps")


def transform(training: Floats, n_factors: int, rows: Floats) -> Timing:
    model = bf.FactorAnalysis(n_factors, **COMMON).fit(training)
    return best_call(lambda: model.transform(rows))


def predict(training: Floats, target: Floats, rows: Floats) -> Timing:
    model = bf.FactorRegression(outcome_variance="sampled", **COMMON).fit(training, target)
    return best_call(lambda: model.predict(rows))


def _mgp_model(n_factors: int):
    noise_prior = bf.priors.InverseGamma(1, 0.3)
    return bf.FactorAnalysis(
        n_factors, prior="mgp", noise_prior=noise_prior, scale=False, rotation=None, ordinal=None, **COMMON
    )


def _notebook_model():
    noise_prior = bf.priors.HalfNormal(1)
    return bf.ProbabilisticPCA(
        2, prior=bf.priors.OrderedDiagonal(), noise_prior=noise_prior, center=False, **COMMON
    )


def _sample(model, data: Floats, draws: int, thin: int, *, latent: bool = False) -> Efficiency:
    # A quarter of the kept sweeps is a fifth of all.
    seconds = _fit(model.set_params(chains=CHAINS, warmup=draws * thin // 4, draws=draws, thin=thin), data)
    posterior = model.idata_.posterior
    names = [name for name in ("loadings", "uniquenesses", "factor_correlations") if name in posterior]
    return efficiency(implied_entries(*(posterior[name].values for name in names), latent=latent), seconds)


def _fit(model, *arrays: Floats, **cheaper) -> float:
    """Seconds to fit `model`. Convergence is reported in the results, so its warning isn't repeated."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rehearsal = clone(model).set_params(warmup=20, draws=20, thin=1, **cheaper)
        rehearsal.fit(*(array[:500] for array in arrays))
        return timed(lambda: model.fit(*arrays))[1]


def _verdict(model) -> str:
    diagnostics = model.diagnostics_
    return f"R-hat {diagnostics.max_rhat:.3f}" + ("" if diagnostics.converged else " (not converged)")
