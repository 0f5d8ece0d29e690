"""Confirmatory fits to simulated data: convergence on hard cases, coverage, and the search for non-invariance."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import bayesfa as bf
from benchmarks.confirmatory import simple_structure, simulate

CUTS = [-1.0, -0.3, 0.4, 1.1]


def hard_cases():
    """Return loadings, correlations, the model, the rows and any settings, by name."""
    loadings, correlations, model = simple_structure(3, 4)

    def with_marker(value):
        return np.where(np.arange(12)[:, None] == 0, value * (loadings > 0), loadings), correlations, model

    general = np.c_[loadings * [0.0, 0.6, 0.6], np.full(12, 0.6)], np.eye(4)
    bifactor = model + "\ng =~ " + " + ".join(f"x{j}" for j in range(12))
    return {
        "75 rows": (loadings, correlations, model, 75, {}),
        "a variance near zero": (*with_marker(0.999), 200, {}),
        "a weak marker": (*with_marker(0.05), 200, {}),
        "a reverse-keyed marker": (*with_marker(-0.4), 200, {}),
        "factors correlated 0.95": (*simple_structure(3, 4, 0.95), 200, {}),
        "a vanishing group factor": (*general, bifactor, 500, {"orthogonal": True}),
        "150 items on 25 factors": (*simple_structure(25, 6), 1000, {}),
    }


def convergence(repeats):
    for name, (loadings, correlations, model, rows, settings) in hard_cases().items():
        converged, seconds = [], []
        for seed in range(repeats if len(loadings) < 100 else 3):
            data, start = (
                simulate(loadings, correlations, rows, np.random.default_rng(seed)),
                time.process_time(),
            )
            fit = bf.ConfirmatoryFactorAnalysis(model, random_state=seed, n_jobs=1, **settings).fit(data)
            converged.append(fit.diagnostics_.converged)
            seconds.append(time.process_time() - start)
        print(
            f"{name:26} {sum(converged)}/{len(converged)} converged, "
            f"median {np.median(seconds):.2f} s, worst {max(seconds):.2f} s",
            flush=True,
        )


def coverage(repeats):
    """Cover the parameters of two factors with a path between them and a residual covariance."""
    loadings, correlations, model = simple_structure(2, 4, 0.4)
    model += "\nf1 ~ f0; x1 ~~ x5"
    own = loadings.sum(axis=1)
    truth = {f"f{j // 4}=~x{j}": own[j] / 0.8 for j in range(8) if j % 4} | {"f1~f0": 0.4, "x1~~x5": 0.15}
    truth |= {"f0~~f0": 0.64, "f1~~f1": 0.64 * 0.84}
    covariance = loadings @ correlations @ loadings.T + np.diag(1 - own**2)
    covariance[[1, 5], [5, 1]] += 0.15
    for kind, rows in (("complete", 100), ("complete", 400), ("missing", 400), ("ordinal", 400)):
        wanted = truth | {f"x{j}~~x{j}": 1 - own[j] ** 2 for j in range(8)}
        covered = []
        for seed in range(repeats if kind == "complete" else repeats // 3):
            rng = np.random.default_rng(seed)
            values = rng.multivariate_normal(np.zeros(8), covariance, rows)
            values = np.digitize(values, CUTS) if kind == "ordinal" else values
            values = np.where(rng.random(values.shape) < 0.2, np.nan, values) if kind == "missing" else values
            table = bf.ConfirmatoryFactorAnalysis(model, random_state=seed, n_jobs=1).fit(values).parameters()
            table = table.set_axis(table["lhs"] + table["op"] + table["rhs"]).loc[list(wanted)]
            covered.append(pd.Series(wanted).between(table["lower"], table["upper"]))
        shares = pd.DataFrame(covered).mean()
        print(
            f"{kind}, {rows} rows, {len(covered)} data sets: {shares.mean():.3f} covered; "
            f"by parameter {shares.min():.3f} to {shares.max():.3f}",
            flush=True,
        )


def shifted_groups(count, ordinal, rng):
    """Return ten items on two factors, of which two are shifted by 0.4 in a third of the groups."""
    loadings, correlations, model = simple_structure(2, 5)
    means = np.vstack([np.zeros(2), rng.normal(0.0, 0.4, (count - 1, 2))])
    shifts = np.zeros((count, 10))
    for item in rng.integers(5, size=2) + np.array([0, 5]):
        groups = [1] if count == 2 else rng.choice(count, round(count / 3), replace=False)
        shifts[groups, item] = 0.4 * rng.choice([-1, 1])
    parts = [
        simulate(loadings, correlations, 300, rng) + loadings @ mean + shift
        for mean, shift in zip(means, shifts, strict=True)
    ]
    data = pd.concat(parts, ignore_index=True)
    data = data.apply(np.digitize, bins=CUTS) if ordinal else data
    return model, data.assign(group=data.index // 300), 0.8 * means[1:].ravel(), shifts


def invariance(repeats):
    for count, ordinal, share in ((2, False, 1.0), (5, False, 0.5), (30, False, 0.1), (2, True, 0.4)):
        found, false, covered, seconds, converged = [], [], [], [], []
        for seed in range(max(round(share * repeats), 1)):
            model, data, means, shifts = shifted_groups(count, ordinal, np.random.default_rng(seed))
            start = time.process_time()
            result = bf.invariance(model, data, "group", random_state=seed, n_jobs=1)
            seconds.append(time.process_time() - start)
            table, flagged = result.differences, result.differences.index < len(result.violations)
            real = (shifts[table["group"].astype(int), table["variable"].str[1:].astype(int)] != 0) & (
                table["parameter"] == "intercept"
            )
            found += list(flagged[real])
            false += list(flagged[~real])
            covered += list((result.factor_means["lower"] <= means) & (means <= result.factor_means["upper"]))
            converged += [fit.diagnostics_.converged for fit in result.fits.values()]
        print(
            f"{count} groups{', ordinal' * ordinal}, {len(seconds)} data sets: found {sum(found)}/{len(found)}, "
            f"falsely flagged {sum(false)}/{len(false)}, means covered {sum(covered)}/{len(covered)}, converged "
            f"{sum(converged)}/{len(converged)}, median {np.median(seconds):.1f} s",
            flush=True,
        )


def main():
    studies = {"convergence": (convergence, 20), "coverage": (coverage, 200), "invariance": (invariance, 40)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.confirmatory_accuracy", description=__doc__)
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("--repeats", type=int, help="data sets for the cheapest case; dearer ones get fewer")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    study, repeats = studies[arguments.study]
    study(arguments.repeats or repeats)


if __name__ == "__main__":
    main()
