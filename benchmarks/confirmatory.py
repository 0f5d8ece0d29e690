"""Confirmatory fits against lavaan and PyMC: CPU seconds on one core, and agreement of standardized loadings."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayesfa as bf
from benchmarks import inputs
from benchmarks.adapters import lavaan, pymc
from benchmarks.measure import CHAINS, efficiency, implied_entries

PUPILS = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
BIG_FIVE = "\n".join(f"f{trait} =~ " + " + ".join(f"{trait}{j}" for j in range(1, 6)) for trait in "ACENO")
LEVELS = ['""', '"loadings"', 'c("loadings", "intercepts")', 'c("loadings", "intercepts", "residuals")']


def simple_structure(factors, items, correlation=0.3):
    """Return standardized loadings from 0.5 to 0.8, the factors' correlations, and the model's text."""
    loadings = np.kron(np.eye(factors), np.linspace(0.8, 0.5, items)[:, None])
    lines = (f"f{h} =~ " + " + ".join(f"x{h * items + j}" for j in range(items)) for h in range(factors))
    return loadings, correlation + (1 - correlation) * np.eye(factors), "\n".join(lines)


def simulate(loadings, correlations, rows, rng):
    covariance = loadings @ correlations @ loadings.T
    np.fill_diagonal(covariance, 1.0)
    return pd.DataFrame(rng.multivariate_normal(np.zeros(len(covariance)), covariance, rows)).add_prefix("x")


def tasks(folder):
    """Return each task's model, its data, our settings and lavaan's."""
    pupils = pd.read_csv(folder / "classic/holzinger_swineford_1939.csv").loc[:, "x1":"x9"]
    bfi = pd.read_csv(folder / "classic/bfi.csv").loc[:, "A1":"O5"]
    ability = pd.read_csv(folder / "classic/ability.csv").dropna(how="all")
    domains = ability.columns.groupby(ability.columns.str.split(".").str[0])
    *truth, sixty = simple_structure(6, 10)
    ordered = 'ordered = TRUE, missing = "pairwise"'
    return {
        "Holzinger-Swineford": (PUPILS, pupils, {}, ""),
        "bfi, complete rows": (BIG_FIVE, bfi.dropna(), {"ordinal": None}, ""),
        "60 items": (sixty, simulate(*truth, 1000, np.random.default_rng(0)), {}, ""),
        "bfi, all rows": (BIG_FIVE, bfi, {"ordinal": None}, 'missing = "fiml"'),
        "bfi, ordinal": (BIG_FIVE, bfi, {}, ordered),
        "  ML on polychorics": (
            BIG_FIVE,
            bfi,
            {},
            f"data = NULL, sample.cov = lavCor(x, {ordered}), sample.nobs = nrow(x)",
        ),
        "ability, binary": (
            "\n".join(f"{k} =~ {' + '.join(own)}" for k, own in domains.items()),
            ability,
            {},
            ordered,
        ),
    }


def cpu_seconds(work, seeds):
    """Return the results for some seeds and their median time, after a first call that may compile."""
    work(0)
    results, seconds = [], []
    for seed in range(seeds):
        start = time.process_time()
        results.append(work(seed))
        seconds.append(time.process_time() - start)
    return results, float(np.median(seconds)), max(seconds)


def against_lavaan(name, model, data, settings, options, seeds):
    def work(seed):
        fit = bf.ConfirmatoryFactorAnalysis(model, random_state=seed, n_jobs=1, **settings).fit(data)
        fit.fit_indices()
        return fit

    fits, median, worst = cpu_seconds(work, seeds)
    theirs, seconds = lavaan.fit(model, data, [options], repeats=1 if options else 9)
    gaps = np.abs([fit.parameters().query("op == '=~'")["standardized"] - theirs for fit in fits]).max(axis=0)
    print(
        f"{name:20} {median:6.3f} s (worst {worst:.3f}), lavaan {seconds:6.3f} s, ratio {median / seconds:.2f}; "
        f"{sum(fit.diagnostics_.converged for fit in fits)}/{seeds} converged; loadings differ by at most "
        f"{gaps.max():.3f}, {np.sum(gaps <= 0.04)}/{len(gaps)} within 0.04",
        flush=True,
    )


def invariance(folder, seeds):
    data = pd.read_csv(folder / "classic/holzinger_swineford_1939.csv")
    data = data.loc[:, "x1":"x9"].assign(school=pd.factorize(data["school"], sort=True)[0])
    _, median, worst = cpu_seconds(
        lambda seed: bf.invariance(PUPILS, data, "school", random_state=seed, n_jobs=1), seeds
    )
    seconds = lavaan.fit(PUPILS, data, [f'group = "school", group.equal = {own}' for own in LEVELS], 5)[1]
    print(
        f"{'invariance':20} {median:6.3f} s (worst {worst:.3f}), lavaan {seconds:6.3f} s, ratio {median / seconds:.2f}"
    )


def against_pymc(name, model, data, draws=2000):
    data = inputs.standardized(data)
    estimator = bf.ConfirmatoryFactorAnalysis(model, ordinal=None, chains=CHAINS, draws=draws, n_jobs=1)
    (fit,), seconds, _ = cpu_seconds(lambda seed: estimator.set_params(random_state=seed).fit(data), 1)
    own = fit.idata_["posterior"]
    entries = implied_entries(
        own["components"].values.mT, own["noise_variance"].values, own["factor_correlations"].values
    )
    ours, theirs = (
        efficiency(entries, seconds),
        pymc.sample_confirmatory(data.to_numpy(), fit.loadings_.abs().to_numpy().argmax(axis=1), draws),
    )
    print(f"{name:20} {ours}\n{'  PyMC':20} {theirs}; ratio {ours.speed / theirs.speed:.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.confirmatory", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="folder with classic/*.csv")
    parser.add_argument("--peers", nargs="+", choices=["lavaan", "PyMC"], default=["lavaan", "PyMC"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    found = tasks(arguments.data)
    if "lavaan" in arguments.peers and lavaan.installed():
        for name, task in found.items():
            against_lavaan(name, *task, arguments.seeds)
        invariance(arguments.data, arguments.seeds)
    if "PyMC" in arguments.peers and pymc.installed():
        for name in list(found)[:3]:
            against_pymc(name, *found[name][:2])


if __name__ == "__main__":
    main()
