"""What a fit has to tell the user about the data and the draws."""

import re
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import connected_components

from bayesfa.arrays import Floats
from bayesfa.data.collinearity import dependent_columns
from bayesfa.data.design import orthonormalize
from bayesfa.data.problem import Problem
from bayesfa.data.reduction import Reduced
from bayesfa.data.schema import Schema
from bayesfa.data.source import listing
from bayesfa.model.spec import ModelSpec, ledermann_bound
from bayesfa.posterior.diagnostics import Diagnostics
from bayesfa.posterior.posterior import Posterior
from bayesfa.workflow.fit import all_variables

NO_BIFACTOR = (
    "A bifactor rotation needs three factors or more, a general one and two group factors. With two, every rotation "
    "meets its criterion, so the loadings are on principal axes instead."
)

_SCANT = 0.25  # of the rows
_NEAR_ZERO = 0.02


def check_overlap(schema: Schema, problem: Problem) -> None:
    """Refuse variables that fall into sets which no row links, since nothing then relates their factors."""
    seen = ~problem.rest.missing
    if problem.data.shape[1] or seen.all(axis=1).any():
        return
    patterns = csr_array(np.unique(seen, axis=0))
    count, sets = connected_components(block_array([[None, patterns.T], [patterns, None]]), directed=False)
    names, sets = np.array(all_variables(schema))[problem.kept], sets[: problem.variables]
    if count > 1 and (sets != sets[0]).any():
        raise ValueError(
            f"No row has both one of {listing(names[sets == sets[0]].tolist())} and one of "
            f"{listing(names[sets != sets[0]].tolist())}. As they were never seen together, the data say nothing of "
            "how they correlate, or of what factors they share. Fit each set by itself."
        )


def _undetermined_terms(schema: Schema, design: Floats) -> list[str]:
    if not schema.covariates:
        return []
    return list(compress(schema.terms[schema.center :], ~orthonormalize(design).identified[schema.center :]))


def check_outcome_design(schema: Schema, reduced: Reduced) -> None:
    """Refuse rows whose outcome's mean is not determined by those that have an outcome."""
    design, known = reduced.design, np.r_[np.ones(len(reduced.root), bool), ~reduced.rest.missing[:, -1]]
    if known.all() or not schema.covariates:
        return
    if len(orthonormalize(design[known]).undetermined) > len(orthonormalize(design).undetermined):
        terms = listing(_undetermined_terms(schema, design[known]))
        raise ValueError(
            f"The rows that have an outcome don't determine the effects of {terms}, as where a category or the "
            "reference never has one. Drop the rows that lack the outcome, or leave that covariate out."
        )


def design_warnings(schema: Schema, reduced: Reduced) -> list[str]:
    """Name the covariates' terms whose effects are not identified."""
    return unidentified(_undetermined_terms(schema, reduced.design))


def unidentified(terms: list[str]) -> list[str]:
    """Return the warning about such terms, if there are any."""
    if not terms:
        return []
    return [
        f"The effects of {listing(terms, 10)} are not identified, since each is constant or follows from other "
        "covariates. They get no estimate or interval. The other results are still adjusted for them."
    ]


def explain_failure(diagnostics: Diagnostics, schema: Schema, problem: Problem) -> Diagnostics:
    """Name the cause of poor mixing, if it is that the worst quantities belong to a variable which says little."""
    if diagnostics.mixed or not problem.latent:
        return diagnostics
    cells, worst = problem.rest, f"{diagnostics.worst_ess} {diagnostics.worst_rhat}"
    vague = (cells.missing | cells.censored).sum(axis=0)
    for j in np.flatnonzero(cells.levels):
        vague[j] += np.bincount(cells.codes[:, j], minlength=cells.levels[j])[: cells.levels[j]].max()
    names = np.array(all_variables(schema))[problem.kept].tolist()
    for j in np.argsort(-vague):
        known = problem.rows - int(vague[j])
        if known < _SCANT * problem.rows and re.search(rf"(\[|, ){re.escape(names[j])}[],:]", worst):
            what = (
                "differ from its commonest level" if cells.levels[j] else "are neither missing nor censored"
            )
            cause = (
                f"The data say too little about {names[j]!r} to determine it: only {known:,} of its "
                f"{problem.rows:,} cells {what}. Leave it out, or fit fewer factors."
            )
            return replace(diagnostics, cause=cause)
    return diagnostics


def data_warnings(schema: Schema, problem: Problem, spec: ModelSpec) -> list[str]:
    """Return what the user should hear before the fit is relied on."""
    names, messages = np.array(all_variables(schema)), []
    if constant := [name for name in names[~problem.kept].tolist() if name not in schema.derived]:
        messages.append(
            f"Left out because they are constant, wholly missing or fixed by the covariates: "
            f"{listing(constant)}. Their loadings are zero."
        )
    if schema.derived:
        made = "; ".join(
            f"{name!r} from {listing(parts)}" for name, parts in list(schema.derived.items())[:10]
        )
        more = f"; and {len(schema.derived) - 10} more" * (len(schema.derived) > 10)
        messages.append(
            f"Left out because they duplicate or add up other columns, which would distort the fit: {made}{more}. "
            "Their loadings are zero."
        )
    # Where enough rows are complete, they show an exact dependence that filled-in cells would blur.
    root = problem.data if problem.data.shape[1] > problem.variables else problem.filled_in.data
    for group in dependent_columns(root.T, names[problem.kept].tolist(), problem.residual_df)[:5]:
        messages.append(
            f"The columns {listing(group)} duplicate or add up to one another, which takes a factor of its own and "
            "distorts the others. Drop the redundant ones."
        )
    bound = ledermann_bound(problem.variables)
    if spec.n_factors > bound and not spec.noise.pooled and schema.outcome is None:
        messages.append(
            f"{problem.variables} variables can identify at most {bound} factors (Ledermann's bound), so with "
            f"{spec.n_factors} the loadings depend on the prior."
        )
    return messages


def result_notes(schema: Schema, posterior: Posterior, weak: list[int], pooled: bool) -> list[str]:
    """Return remarks on the posterior."""
    notes, features = list(schema.notes), posterior.variables(slice(len(schema.variables)))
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
        diagonal = np.array(all_variables(schema))[posterior.fitted][weak].tolist()
        notes.append(
            f"The diagonal loading of {listing(diagonal)} is too near zero to fix its factor's "
            "sign, so the sign comes from aligning the draws. Put a variable that loads on it in that place."
        )
    return notes
