"""What is compared with what. Each task yields its entrants, ours first, as (name, measurement)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.datasets import make_notebook_data
from benchmarks import inputs
from benchmarks.adapters import infinitefactor, lavaan, mcmcpack, mirt, ours, psych, pymc, scikit_learn
from benchmarks.measure import Efficiency, Timing

PEERS = {
    "infinitefactor": infinitefactor,
    "MCMCpack": mcmcpack,
    "PyMC": pymc,
    "psych": psych,
    "lavaan": lavaan,
    "mirt": mirt,
    "scikit-learn": scikit_learn,
}
Entrants = Iterator[tuple[str, Callable[[], Efficiency | Timing]]]


@dataclass(frozen=True)
class Settings:
    data: Path
    length: float
    draws: int
    thin: int

    def run(self, iterations: int) -> int:
        """A peer's iterations per chain, given its default. Under 30, an estimate of ESS means nothing."""
        return max(round(iterations * self.length), min(iterations, 30))


def _samplers(settings: Settings, data: Floats, n_factors: int, iterations: dict[str, int]) -> Entrants:
    yield "bayesfa", partial(ours.sample, data, n_factors, settings.draws, settings.thin)
    for name, count in iterations.items():
        yield name, partial(PEERS[name].sample, data, n_factors, settings.run(count))


def nhanes(settings: Settings) -> Entrants:
    """NHANES, 1,724 x 20, with 14 factors"""
    iterations = {"infinitefactor": 32_000, "MCMCpack": 200, "PyMC": 750}
    return _samplers(settings, inputs.nhanes(settings.data), 14, iterations)


def bfi(settings: Settings) -> Entrants:
    """bfi's complete rows, 2,436 x 25, with 9 factors"""
    iterations = {"infinitefactor": 16_000, "MCMCpack": 200, "PyMC": 750}
    return _samplers(settings, inputs.standardized(inputs.bfi(settings.data)), 9, iterations)


def tall(settings: Settings) -> Entrants:
    """Simulated, 20,000 x 100, with 13 factors; MCMCpack needs minutes, so only with --length over 1"""
    iterations = {"infinitefactor": 600, "PyMC": 150} | ({"MCMCpack": 30} if settings.length > 1 else {})
    return _samplers(settings, inputs.simulated(20_000, 100), 13, iterations)


def wide(settings: Settings) -> Entrants:
    """One sweep; simulated, 200 x 1,000, with 20 factors"""
    data = inputs.simulated(200, 1000)
    yield "bayesfa", partial(ours.sweep, data, 20, 1000)
    yield "infinitefactor", partial(infinitefactor.sweep, data, 20, settings.run(50))
    yield "MCMCpack", partial(mcmcpack.sweep, data, 20, settings.run(2))


def ordinal(settings: Settings) -> Entrants:
    """bfi's complete rows as ordered categories, with 5 factors"""
    data = inputs.bfi(settings.data)
    yield "bayesfa", partial(ours.sample_ordinal, data, 5, settings.draws // 4, 1)
    yield "MCMCpack", partial(mcmcpack.sample_ordinal, data, 5, settings.run(300))


def bfi_fit(settings: Settings, n_factors: int | None = 5) -> Entrants:
    """A converged five-factor fit of bfi's complete rows as continuous, against fa with 100 bootstrap replicates"""
    data = inputs.bfi(settings.data)
    yield "bayesfa", partial(ours.fit, data, n_factors, ordinal=None)
    yield "psych", partial(psych.fit, data, n_factors)


def bfi_default(settings: Settings) -> Entrants:
    """The same with the number of factors inferred, against fa.parallel and then the bootstrapped fa"""
    return bfi_fit(settings, None)


def likert(settings: Settings) -> Entrants:
    """A default five-factor fit of all of bfi's rows, against efa with WLSMV"""
    data = inputs.bfi(settings.data, complete=False)
    yield "bayesfa", partial(ours.fit, data, 5)
    yield "lavaan", partial(lavaan.explore, data, 5)


def binary(settings: Settings) -> Entrants:
    """A default four-factor fit of ability's 1,525 x 16 binary items, against MH-RM and WLSMV"""
    data = inputs.ability(settings.data)
    for name, fit in [("bayesfa", ours.fit), ("mirt", mirt.fit), ("lavaan", lavaan.explore)]:
        yield name, partial(fit, data, 4)


def missing(settings: Settings) -> Entrants:
    """Five factors for all of bfi's rows as continuous, against efa with full-information ML"""
    data = inputs.bfi(settings.data, complete=False)
    yield "bayesfa", partial(ours.fit, data, 5, ordinal=None)
    yield "lavaan", partial(lavaan.explore, data, 5, "missing")


def rows(settings: Settings) -> Entrants:
    """One sweep at two sample sizes; 20 variables and 5 factors"""
    for size in (1_000_000, 1000):
        yield f"{size:,} rows", partial(ours.sweep, inputs.simulated(size, 20, 5), 5, 100_000)


def cores(settings: Settings) -> Entrants:
    """Four chains of 12,500 sweeps; simulated, 2,000 x 50, with 13 factors"""
    data = inputs.simulated(2000, 50)
    yield "two cores", partial(ours.fixed_run, data, 13, 12_500, 2)
    yield "one core", partial(ours.fixed_run, data, 13, 12_500, 1)


def incomplete(settings: Settings) -> Entrants:
    """One sweep with a cell missing from 1% of rows; simulated, 2,000 x 25, with 5 factors"""
    complete = inputs.simulated(2000, 25, 5)
    holed = complete.copy()
    holed[np.arange(20), np.random.default_rng(0).integers(25, size=20)] = np.nan
    yield "1% incomplete", partial(ours.sweep, holed, 5, 30_000)
    yield "complete", partial(ours.sweep, complete, 5, 30_000)


def tuning(settings: Settings) -> Entrants:
    """TEB-FAR's full tuning, 100 variances by 10 folds, on 800 rows of NHANES"""
    data = np.random.default_rng(0).permutation(inputs.nhanes(settings.data))[:800]
    yield "bayesfa", partial(ours.tune, data)
    yield "infinitefactor", partial(infinitefactor.tune, data, 14, settings.run(1000))


def notebook(settings: Settings) -> Entrants:
    """The PyMC notebook's identified model, against nutpie started in the main mode"""
    data = make_notebook_data().data
    yield "bayesfa", partial(ours.sample_notebook, data, settings.draws, settings.thin)
    yield "PyMC", partial(pymc.sample_notebook, data, settings.run(5000))


def advi(settings: Settings) -> Entrants:
    """One step of full-rank ADVI on the notebook's model, in batches of 50"""
    data = make_notebook_data().data
    yield "bayesfa", partial(ours.advi_step, data, 50, 35_000)
    yield "PyMC", partial(pymc.advi_step, data, 50, settings.run(10_000))


def million(settings: Settings) -> Entrants:
    """A fit of 1,000,000 x 50 with 5 factors: our posterior against a point estimate"""
    data = inputs.simulated(1_000_000, 50, 5)
    yield "bayesfa", partial(ours.fit, data, 5)
    yield "scikit-learn", partial(scikit_learn.fit, data, 5)


def transform(settings: Settings, n_rows: int = 1_000_000) -> Entrants:
    """Scores for a million rows of 50 variables, against FactorAnalysis"""
    data = inputs.simulated(2000 + n_rows, 50, 5)
    for name, adapter in [("bayesfa", ours), ("scikit-learn", scikit_learn)]:
        yield name, partial(adapter.transform, data[:2000], 5, data[2000:])


def transform_one(settings: Settings) -> Entrants:
    """Scores for one row of 50 variables, against FactorAnalysis"""
    return transform(settings, 1)


def predict(settings: Settings, n_rows: int = 1_000_000) -> Entrants:
    """Predictions for a million rows of 50 variables, against Ridge"""
    data = inputs.simulated(2000 + n_rows, 51, 5)
    for name, adapter in [("bayesfa", ours), ("scikit-learn", scikit_learn)]:
        yield name, partial(adapter.predict, data[:2000, :-1], data[:2000, -1], data[2000:, :-1].copy())


def predict_one(settings: Settings) -> Entrants:
    """A prediction for one row of 50 variables, against Ridge"""
    return predict(settings, 1)


TASKS = {
    task.__name__.replace("_", "-"): task
    for task in (
        nhanes, bfi, tall, wide, ordinal, bfi_fit, bfi_default, likert, binary, missing,
        rows, cores, incomplete,
        tuning, notebook, advi, million, transform, transform_one, predict, predict_one,
    )
}  # fmt: skip
