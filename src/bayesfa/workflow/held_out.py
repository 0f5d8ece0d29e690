"""How well the correlations that a fit implies hold in other rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesfa.data.problem import prepare
from bayesfa.data.reduction import reduce_table
from bayesfa.data.table import Table
from bayesfa.kernels.threads import single_blas
from bayesfa.model.rows.model import whiten
from bayesfa.posterior import fit_indices as indices
from bayesfa.posterior.structure import Structure
from bayesfa.samplers.saturated import saturate
from bayesfa.workflow import assessment
from bayesfa.workflow.confirmatory import results
from bayesfa.workflow.fit import Fit


def fit_indices(fit: Fit, table: Table, ci_prob: float) -> pd.DataFrame:
    """Return the indices down to PPP; with groups, those of each group that the rows have."""
    with single_blas():
        spent = _spent(fit)
        if fit.schema.grouping is None or table.groups is None:
            return _judge(fit, table, spent, ci_prob)
        parts = {
            fit.schema.grouping.labels[g]: _judge(
                fit.groups[g], table.take(table.groups == g), spent, ci_prob
            )
            for g in np.unique(table.groups)
        }
    return pd.concat(parts, names=["group"])


def _spent(fit: Fit) -> float:
    """Return the share of a group's correlations that the model's parameters take up, as in its own indices."""
    size = int(fit.posterior.fitted.sum())
    if fit.solution is not None:
        df = results.fit_indices(fit, 0.5)["estimate"].get("df", np.nan) / len(fit.groups)
    elif fit.saturated.correlation is not None and not indices.is_singular(fit.saturated.eigenvalues):
        df = assessment.best_structure(fit, fit.record.n_samples).df
    else:
        df = np.nan
    return 1.0 - 2.0 * df / (size * (size - 1)) if df >= 1.0 else 0.0


def _judge(fit: Fit, table: Table, spent: float, ci_prob: float) -> pd.DataFrame:
    """Nothing is fitted again but the variances. The fit's own uncertainty counts as error, beside the rows'."""
    table = replace(table, values=np.where(fit.posterior.fitted, table.values, np.nan))
    problem = prepare(reduce_table(table), "each")
    sample, kept = saturate(problem, lambda steps: None), np.flatnonzero(problem.kept)
    if sample.correlation is None:
        raise ValueError(assessment.TOO_WIDE)
    if sample.caveat or len(kept) < 3:
        return indices.unavailable(sample.caveat or "Fewer than three variables vary.").loc[:"PPP"]
    if indices.is_singular(sample.eigenvalues):
        return indices.fit_indices(sample.correlation, problem.residual_df, None, None).loc[:"PPP"]
    implied, lower = assessment.implied_correlation(fit.posterior, kept), np.tril_indices(len(kept))
    errors = (
        indices.normal_errors(sample.correlation, problem.residual_df)[:, *lower]
        if sample.errors is None
        else sample.errors.astype(float)
    )
    draws = whiten(fit.posterior.spaced(len(errors)))
    loadings = draws.loadings[:, kept]
    loadings = loadings / np.sqrt(np.square(loadings).sum(axis=2) + draws.noise[:, kept])[:, :, None]
    doubts = ((loadings @ loadings.mT - implied) * (1.0 - np.eye(len(kept))))[:, *lower]
    pairs = len(kept) * (len(kept) - 1) / 2
    return indices.fit_indices(
        sample.correlation,
        problem.residual_df,
        errors[: len(doubts)] - doubts,
        Structure(implied, np.eye(len(kept)), implied),
        ci_prob,
        (1.0 - spent) * pairs,
    ).loc[:"PPP"]
