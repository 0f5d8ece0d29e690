"""A regression's effects and contrasts, with intervals."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtr

from bayesfa.arrays import Floats, Ints
from bayesfa.data.roles import Columns, find_columns
from bayesfa.data.source import label, listing
from bayesfa.dialect import setting
from bayesfa.estimators.results import required
from bayesfa.posterior.confidence import adaptive_interval, t_interval
from bayesfa.posterior.posterior import flatten
from bayesfa.wording import check_probability
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.targeting.effects import QUARTILES

Measure = Callable[[Floats], Floats]
"""From coefficients (draw, coefficient) to quantities (draw, quantity)."""

DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)

_STEP = 1e-3  # in standard errors, for a derivative
_UNMOVED = 1e-6  # standard deviations, which is rounding


def describe_measure(
    fit: Fit, measure: Measure, ci_prob: float, most_draws: int | None = None, is_risk: bool = False
) -> pd.DataFrame:
    """Return the quantities' posterior means, with confidence intervals where the fit has them, or else credible.

    One that the rows don't determine has no numbers. `is_risk` is for differences between two probabilities, whose
    intervals lose nothing by ending at -1 and 1.
    """
    ci_prob, draws = check_probability(ci_prob), flatten(fit.equation.coefficients)
    values = measure(draws[:: -(-len(draws) // (most_draws or len(draws)))])
    mean, sd = values.mean(axis=0), values.std(axis=0)
    if (unshrunk := fit.unshrunk) is None:
        lower, upper = np.quantile(values, [0.5 - 0.5 * ci_prob, 0.5 + 0.5 * ci_prob], axis=0)
        table = pd.DataFrame({"mean": mean, "sd": sd, "lower": lower, "upper": upper})
    else:
        estimate = measure(unshrunk.estimate[None])[0]
        se = np.linalg.norm(measure(unshrunk.estimate + _STEP * unshrunk.root) - estimate, axis=0) / _STEP
        if fit.schema.survey is None:
            ends = adaptive_interval(estimate, se, unshrunk.df, mean, sd, ci_prob)
        else:
            mean, ends = estimate, t_interval(estimate, se, unshrunk.df, ci_prob)
        lower, upper = np.clip(ends, -1.0, 1.0) if is_risk else ends
        table = pd.DataFrame({"mean": mean, "sd": se, "lower": lower, "upper": upper, "unshrunk": estimate})
    if len(fit.undetermined):
        centre, step = draws.mean(axis=0, keepdims=True), np.sqrt(fit.equation.residual_variance.mean())
        change = np.abs(measure(centre + step * fit.undetermined) - measure(centre)).max(axis=0)
        table.loc[change > _UNMOVED * sd] = np.nan
    classes = fit.schema.classes
    return table.rename_axis(
        columns=None if classes is None else f"{fit.schema.outcome} = {label(classes[1])}"
    )


def effects_table(fit: Fit, exposures: Columns, quantiles: Any, ci_prob: float) -> pd.DataFrame:
    """Return a row for each coefficient but the intercept, and one for the joint effect."""
    schema, chosen = fit.schema, _find_exposures(fit, exposures)
    levels = _check_quantiles(quantiles, pair=True)
    low, high = (_values_at(fit, level) for level in levels)
    if fit.quantiles is not None:  # the quartiles of a rare yes/no exposure would not move it at all
        pairs = np.flatnonzero(fit.two_valued)
        low[pairs], high[pairs] = fit.quantiles[[0, -1] if levels[0] < levels[1] else [-1, 0]][:, pairs]
    size = len(schema.variables)
    shown, moved = np.r_[:size, size + schema.center : len(low)], np.isin(np.arange(len(low)), chosen)
    change = np.where(moved, high - low, 0.0)
    table = describe_measure(fit, lambda draws: np.column_stack([draws[:, shown], draws @ change]), ci_prob)
    blank = ~np.append(fit.estimated[shown], fit.estimated[chosen].any())
    table.loc[blank] = np.nan
    if fit.quantiles is not None:
        for name, values in (("from", low), ("to", high)):
            table[name] = np.append(_in_data_units(fit, np.where(moved, values, np.nan))[shown], np.nan)
    if schema.classes is not None:
        risks = _risks(fit, shown, np.where(moved, low, fit.column_means), change, ci_prob)
        table[risks.columns] = risks.loc[~blank]
    names = [*schema.variables, *schema.terms[schema.center :], _joint_name(fit, chosen, quantiles)]
    return table.set_axis(pd.Index(names, name="term"))


def joint_curve(fit: Fit, exposures: Columns, quantiles: Any, ci_prob: float) -> pd.DataFrame:
    """Return a row for each quantile, against the median."""
    levels, means = [0.5, *_check_quantiles(quantiles)], fit.column_means
    moved = np.isin(np.arange(len(means)), _find_exposures(fit, exposures))
    points = np.column_stack([np.where(moved, _values_at(fit, level), means) for level in levels])

    def measure(draws: Floats) -> Floats:
        if fit.schema.classes is None:
            return np.asarray(draws @ (points[:, 1:] - points[:, :1]))
        return np.asarray(ndtr(draws @ points[:, 1:]) - ndtr(draws @ points[:, :1]))

    table = describe_measure(fit, measure, ci_prob, is_risk=fit.schema.classes is not None)
    return table.set_axis(pd.Index(levels[1:], name="quantile"))


def _find_exposures(fit: Fit, exposures: Columns) -> list[int]:
    """Return the places among the predictors of some columns of X, or of all the predictors."""
    schema = fit.schema
    if exposures is None:
        return list(range(len(schema.positions)))
    found = find_columns(exposures, {name: j for j, name in enumerate(schema.columns)}, "exposures")
    if not found:
        raise ValueError(f"{setting('exposures')} names no column.")
    if others := [schema.columns[j] for j in found if j not in schema.positions]:
        raise ValueError(
            f"{setting('exposures')} names {listing(others)}, which is not among the predictors."
        )
    return [schema.positions.index(j) for j in found]


def _values_at(fit: Fit, level: float) -> Floats:
    """Return a quantile of each predictor and term, on the model's scale."""
    if fit.quantiles is not None:
        place = level * (len(fit.quantiles) - 1)
        below = min(int(place + 1e-9), len(fit.quantiles) - 2)
        return np.asarray(
            fit.quantiles[below] + (place - below) * np.diff(fit.quantiles[below : below + 2], axis=0)[0]
        )
    if level not in QUARTILES:
        raise ValueError(
            "This fit was saved with its predictors' quartiles alone. For other quantiles, fit again."
        )
    ranges = required(fit.interquartile_ranges, "an outcome")
    return np.append(ranges * (level > 0.5), np.zeros(len(fit.schema.terms)))


def _check_quantiles(quantiles: Any, pair: bool = False) -> list[float]:
    levels = list(quantiles) if np.ndim(quantiles) == 1 else []
    inside = all(isinstance(level, Real) and 0.0 < float(level) < 1.0 for level in levels)
    if not (levels and inside) or (pair and len(levels) != 2):
        raise ValueError(
            f"{setting('quantiles')} must be {'two ' * pair}numbers between 0 and 1, not {quantiles!r}."
        )
    return list(map(float, levels))


def _in_data_units(fit: Fit, values: Floats) -> Floats:
    logged = np.flatnonzero(np.isin(fit.schema.positions, fit.schema.log_positions))
    values[logged] = np.exp(values[logged])
    return values


def _joint_name(fit: Fit, chosen: list[int], quantiles: Any) -> str:
    whole = len(chosen) == len(fit.schema.positions)
    who = "all predictors" if whole else f"{len(chosen)} exposure{'s' * (len(chosen) > 1)}"
    low, high = quantiles
    return f"{who}, +IQR" if (low, high) == QUARTILES else f"{who}, quantile {low:g} to {high:g}"


def _risks(fit: Fit, shown: Ints, start: Floats, change: Floats, ci_prob: float) -> pd.DataFrame:
    """Return risk differences and odds ratios, with the other columns at their means.

    A term's are per unit, between its quartiles or, if those are equal, its extremes. A category is compared with
    the reference. The last row's are for the whole `change` from `start`.
    """
    means, (least, low, high, most) = (
        fit.column_means,
        (_values_at(fit, level) for level in (0, *QUARTILES, 1)),
    )
    low, high = np.where(high > low, [low, high], [least, most])
    owner, first = np.arange(len(means)), len(fit.schema.variables) + 1
    for coding in fit.schema.covariate_codings:
        terms = slice(first, first + len(coding.terms))
        if coding.categories is not None:
            owner[terms], low[terms], high[terms] = first, 0.0, 1.0
        first = terms.stop
    widths = np.append(np.where(high > low, high - low, 1.0)[shown], 1.0)

    def between(scale: Measure, is_risk: bool) -> pd.DataFrame:
        def measure(draws: Floats) -> Floats:
            own = np.zeros(draws.shape)
            np.add.at(own.T, owner, (draws * (low - means)).T)
            before = np.column_stack([((draws @ means)[:, None] + own[:, owner])[:, shown], draws @ start])
            rise = np.column_stack([(draws * (high - low))[:, shown], draws @ change])
            return np.asarray(scale(before + rise) - scale(before))

        return describe_measure(fit, measure, ci_prob, is_risk=is_risk)[["mean", "lower", "upper"]].div(
            widths, axis=0
        )

    log_odds = between(lambda index: log_ndtr(index) - log_ndtr(-index), False)
    parts = {"risk_difference": between(ndtr, True), "odds_ratio": log_odds.clip(-700.0, 700.0).apply(np.exp)}
    return pd.concat(
        [own.set_axis([name, f"{name}_lower", f"{name}_upper"], axis=1) for name, own in parts.items()],
        axis=1,
    )
