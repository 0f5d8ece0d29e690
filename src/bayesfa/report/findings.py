"""What a fit found, in plain words."""

import numpy as np
import pandas as pd

from bayesfa.arrays import Ints
from bayesfa.report import effects
from bayesfa.wording import counted, fixed, joined, percent, plain, significant
from bayesfa.workflow.estimates import SALIENT, Estimates, largest

_MOST_FACTORS, _MOST_NAMES, _MOST_LABELS = 10, 8, 2
_MANY = 20  # variables; a list of so many is better counted than read


def headline(estimates: Estimates) -> str:
    """Return the main result."""
    count, variables = len(estimates.factors), counted(int(estimates.fit.features.fitted.sum()), "variable")
    if count and estimates.coefficients is not None:
        joint, outcome = (
            estimates.coefficients.iloc[-1],
            _labelled(estimates, str(estimates.fit.schema.outcome)),
        )
        mean, lower, upper = joint[["mean", "lower", "upper"]]
        if estimates.fit.schema.classes is not None:
            mean, lower, upper = joint.filter(like="risk_difference")
            outcome = effects.outcome(estimates.fit)
        return (
            f"Where {effects.joint_change(estimates)}, the model expects {outcome} to be {significant(abs(mean))} "
            f"{'higher' if mean > 0 else 'lower'} ({estimates.level} interval for the difference: "
            f"{significant(lower)} to {significant(upper)})."
            + " The data are also consistent with no difference."
            * bool(lower <= 0 <= upper)
        )
    if estimates.is_regression:
        return f"The model has no factors, so no predictor bears on {plain(estimates.fit.schema.outcome)}."
    inferred = estimates.n_components_probabilities is not None
    if not count:
        if inferred:
            return f"No common factor was found among the {variables}."
        return f"The model was given no factors, so it treats the {variables} as independent."
    if (grouping := estimates.fit.schema.grouping) is not None:
        return f"The model has {counted(count, 'factor')} for the {variables} in each of {len(grouping.labels)} groups."
    total = estimates.variance_explained.iloc[-1]
    opening = "The data point to" if inferred else "The model was given"
    return (
        f"{opening} {counted(count, 'factor')}, which {'explains' if count == 1 else 'together explain'} "
        f"{percent(total['mean'])} of the variance of the {variables} ({estimates.level} interval "
        f"{percent(total['lower'])} to {percent(total['upper'])})."
    )


def factor_findings(estimates: Estimates) -> list[tuple[str, str, str]]:
    """Return each leading factor's name, its share of the variance, and what measures it."""
    shares = estimates.variance_explained["mean"]
    return [
        (estimates.factors[h], percent(shares.iloc[h]), _members(estimates, h))
        for h in estimates.shown_factors[:_MOST_FACTORS]
    ]


def _members(estimates: Estimates, factor: int) -> str:
    members = estimates.salient(factor)
    if not estimates.salience[members[0], factor]:
        return f"No variable loads {SALIENT} or more on it; the nearest is {_names(estimates, members)}."
    signs = estimates.standardized[members, factor]
    sides = [
        (word, side)
        for word, side in (("higher", members[signs > 0]), ("lower", members[signs < 0]))
        if len(side)
    ]
    return f"Goes with {'; and with '.join(f'{word} {_names(estimates, side)}' for word, side in sides)}."


def _labelled(estimates: Estimates, name: str) -> str:
    label = estimates.fit.record.labels.get(name)
    return plain(name) if label is None else f"{plain(name)} (“{plain(label, 70)}”)"


def _names(estimates: Estimates, variables: Ints) -> str:
    """List some variables, the first few with what their names stand for."""
    names = list(estimates.variables[variables])
    first = [_labelled(estimates, name) for name in names[:_MOST_LABELS]]
    return joined([*first, *names[_MOST_LABELS:]], _MOST_NAMES if len(names) <= _MANY else 3)


def other_findings(estimates: Estimates) -> list[str]:
    """Return what else stands out."""
    if estimates.is_regression:
        return _regression(estimates)
    if not len(estimates.factors):
        return []
    found, fitted = [], estimates.fit.features.fitted
    if len(estimates.factors) > _MOST_FACTORS:
        found.append(f"These are the first {_MOST_FACTORS} factors of {len(estimates.factors)}.")
    if (pairs := estimates.shown_correlations) is not None:
        pair = next(pairs.iloc[largest(pairs["mean"], 1)].itertuples())
        found.append(
            f"The {'strongest ' * (len(pairs) > 1)}correlation between factors is {fixed(pair.mean)} "
            f"({fixed(pair.lower)} to {fixed(pair.upper)}), for {joined(pair.Index)}."
        )
    if estimates.inclusion is not None:
        zeros = estimates.zeros[fitted]
        found.append(f"Of the {zeros.size:,} loadings, {zeros.sum():,} are more likely zero than not.")
    counts = estimates.salience.sum(axis=1)
    general = estimates.fit.general_factor
    several = counts > 1 + (0 if general is None else estimates.salience[:, general])
    kind = "factor" if general is None else "group factor"
    for chosen, what in ((several, f"more than one {kind}"), (fitted & (counts == 0), "no factor")):
        if chosen.any():
            verb = "loads" if chosen.sum() == 1 else "load"
            names = joined(estimates.variables[chosen], _MOST_NAMES)
            names = counted(int(chosen.sum()), "variable") if chosen.sum() > _MANY else names
            found.append(f"{names} {verb} on {what} (at {SALIENT} or more).")
    return found


def _regression(estimates: Estimates) -> list[str]:
    table, outcome = estimates.predictor_effects, effects.outcome(estimates.fit)
    table = table.iloc[np.argsort(-table["mean"].abs().to_numpy(), kind="stable")]
    found = []
    for word, side in (("higher", table[table["lower"] > 0]), ("lower", table[table["upper"] < 0])):
        if len(side):
            names = _names(estimates, estimates.variables.get_indexer(side.index))
            found.append(f"With the other predictors held fixed, {outcome} is {word} with higher {names}.")
    if not found:
        found.append(
            f"No single predictor's coefficient has a {estimates.level} interval that excludes zero."
        )
    if estimates.cv_results is not None:
        found.append(_held_out(estimates, estimates.cv_results))
    return [*found, "These are associations, and need not be causal."]


def _held_out(estimates: Estimates, results: pd.DataFrame) -> str:
    record, error = estimates.fit.record, np.sqrt(np.average(results["mse"], weights=results["weight"]))
    if estimates.fit.schema.classes is not None:
        return f"In cross-validation the probabilities' mean squared error (Brier score) was {significant(error**2)}."
    text = f"In cross-validation the predictions' root mean squared error was about {significant(error)}"
    if not record.standardized or estimates.fit.tuning is None:
        return f"{text}."
    adjusted = " given the covariates" * bool(estimates.fit.schema.covariates)
    spread = significant(np.sqrt(estimates.fit.tuning.unit))
    return f"{text}, against the outcome's own standard deviation{adjusted} of {spread}."
