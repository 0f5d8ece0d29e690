"""What a fit notes about its data, and what it has to tell the user about them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.collinearity import dependent_columns
from bayesfa.data.problem import Problem
from bayesfa.data.reduction import Reduced
from bayesfa.data.schema import Schema
from bayesfa.data.source import listing
from bayesfa.estimators.settings import Settings
from bayesfa.model.spec import ledermann_bound
from bayesfa.posterior.posterior import Posterior
from bayesfa.workflow.fit import Record, all_variables

_NEAR_ZERO = 0.02


def signature(reduced: Reduced) -> list[float]:
    """Return sums of squares along three fixed directions, which don't depend on the order of the rows."""
    rest = np.hstack([reduced.rest.design, np.nan_to_num(reduced.rest.values)])
    lengths = np.sqrt(np.square(reduced.root).sum(axis=0) + np.square(rest).sum(axis=0))
    directions = np.sin(np.arange(1, len(lengths) + 1)[:, None] ** 2 * np.array([1.0, 2.0, 3.0]))
    directions /= np.where(lengths > 0.0, lengths, 1.0)[:, None]
    squares = np.square(reduced.root @ directions).sum(axis=0) + np.square(rest @ directions).sum(axis=0)
    return [float(reduced.count + len(rest)), float(lengths.sum()), *squares.tolist()]


def start_record(
    schema: Schema, reduced: Reduced, problem: Problem, settings: Settings, source: str, has_mean: bool
) -> Record:
    """Return the record of a fit that is about to be made."""
    names, rest, form = np.array(all_variables(schema)), reduced.rest, settings.form
    rows, terms = reduced.count + len(rest), len(schema.terms)
    design_sum = reduced.root[:, 0] @ reduced.root[:, :terms] + rest.design.sum(axis=0)

    def tally(cells: Floats) -> dict[str, int]:
        return {str(name): int(count) for name, count in zip(names, cells.sum(axis=0), strict=True) if count}

    return Record(
        n_samples=rows,
        seed=settings.seed,
        method=settings.method.name,
        prior=repr(settings.prior),
        noise_prior=None if settings.noise_prior is None else repr(settings.noise_prior),
        pooled=settings.pooled,
        standardized=form.standardized,
        rotation=form.rotation,
        identification="triangular" if form.triangular else "align" if form.aligned else None,
        source=source,
        has_mean=has_mean or not schema.center,
        signature=signature(reduced),
        design_mean=(design_sum / rows).tolist() if schema.center else [0.0] * terms,
        missing_cells=tally(np.isnan(rest.values)),
        censored_cells={} if rest.side is None else tally(rest.side != 0),
        left_out=names[~problem.kept].tolist(),
    )


def column_labels(X: Any, schema: Schema) -> dict[str, str]:
    """Return the labels that a pandas frame's `attrs["labels"]` gives the fit's columns and its outcome."""
    given = X.attrs.get("labels") if isinstance(X, pd.DataFrame) else None
    if not isinstance(given, Mapping):
        return {}
    return {name: str(given[name]) for name in [*schema.columns, schema.outcome] if name and given.get(name)}


def data_warnings(schema: Schema, problem: Problem, settings: Settings) -> list[str]:
    """Return what the user should hear before the fit is relied on."""
    names, messages = np.array(all_variables(schema)), []
    if not problem.kept.all():
        messages.append(
            f"Left out because they are constant, wholly missing or fixed by the covariates: "
            f"{listing(names[~problem.kept].tolist())}. Their loadings are zero."
        )
    # Where enough rows are complete, they show an exact dependence that filled-in cells would blur.
    complete = problem.data[:, : problem.data.shape[1] - len(problem.rest)]
    root = complete if problem.latent and complete.shape[1] > problem.variables else problem.filled_in().data
    for group in dependent_columns(root.T, names[problem.kept].tolist(), problem.freedom)[:5]:
        messages.append(
            f"The columns {listing(group)} duplicate or add up to one another, which takes a factor of its own and "
            "distorts the others. Drop the redundant ones."
        )
    bound = ledermann_bound(problem.variables)
    if (settings.n_factors or 0) > bound and not settings.pooled and schema.outcome is None:
        messages.append(
            f"{problem.variables} variables can identify at most {bound} factors (Ledermann's bound), so with "
            f"{settings.n_factors} the loadings depend on the prior."
        )
    return messages


def result_notes(schema: Schema, posterior: Posterior, weak: list[int], pooled: bool) -> list[str]:
    """Return remarks on the posterior."""
    notes, features = [], posterior.variables(slice(len(schema.variables)))
    step = max(features.loadings.shape[1] // 100, 1)
    unique = features.uniquenesses[:, ::step]
    shares = unique / np.maximum(unique + posterior.communalities[:, ::step, : unique.shape[2]], 1e-300)
    tiny = features.fitted & (np.quantile(shares, 0.05, axis=(0, 1)) < _NEAR_ZERO)
    if tiny.any() and not pooled:
        notes.append(
            f"The uniqueness is near zero for {listing(np.array(schema.variables)[tiny].tolist())}: the factors "
            "reproduce it almost exactly. Maximum likelihood might give a Heywood case here."
        )
    if weak:
        notes.append(
            f"The diagonal loading of {', '.join(f'F{a + 1}' for a in weak)} is too near zero to fix the factor's "
            "sign, so the sign comes from aligning the draws. Put a variable that loads on it in that place."
        )
    return notes
