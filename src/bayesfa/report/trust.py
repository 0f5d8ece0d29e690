"""The checks that a fit passed or failed, and a verdict that claims no more than they do."""

from dataclasses import dataclass

import numpy as np

from bayesfa.model.rows.model import whiten
from bayesfa.posterior.fit_indices import CUTOFFS
from bayesfa.report import sentences as sentences
from bayesfa.wording import chance, fixed, joined, plain, significant
from bayesfa.workflow.assessment import TOO_WIDE
from bayesfa.workflow.estimates import SALIENT, Estimates

_RIVAL = "Rival solution"
_SETTLED_COUNT = 0.8  # the probability from which the number of factors counts as clear
_LEAST_CAPTURED = 0.7  # of the largest eigenvalue
_FEWEST_MEMBERS = 3  # with fewer, a factor's loadings are not identified by its own variables


@dataclass(frozen=True)
class Check:
    topic: str
    status: str  # "pass", "caution", "fail", or "unchecked"
    text: str


def checks(estimates: Estimates) -> list[Check]:
    """Return the checks that apply to a fit."""
    fit = estimates.fit
    status = "fail" if not fit.diagnostics.mixed else "caution" if fit.diagnostics.several_modes else "pass"
    topic = "Convergence" + f" of the {fit.diagnostics.subject}" * (fit.diagnostics.subject != "fit")
    found = [Check(_RIVAL if status == "caution" else topic, status, sentences.convergence(fit))]
    if not estimates.is_regression:
        found += [*_count(estimates), agreement(estimates), *_thin_factors(estimates)]
    if estimates.is_regression or estimates.fit_indices is None:
        found += _main_pattern(estimates)
    found += [Check("Data", "caution", plain(text)) for text in fit.record.warnings]
    return found + [Check("Alignment", "fail", sentences.UNALIGNED)] * sentences.is_unaligned(fit)


def verdict(found: list[Check]) -> Check:
    """Sum up the checks."""
    topics: dict[str, dict[str, None]] = {status: {} for status in ("pass", "caution", "fail", "unchecked")}
    for check in found:
        topics[check.status][check.topic.lower()] = None
    passed = f"Checked and passed: {joined(topics['pass'])}. " * bool(topics["pass"])
    unchecked = [
        *topics["unchecked"],
        "linearity",
        "normality",
        "independence of the rows",
        "why cells are missing",
    ]
    scope = f"{passed}Not checked: {joined(unchecked)}."
    if topics["fail"]:
        return Check(
            "Do not rely on this fit yet.", "fail", f"It failed on {joined(topics['fail'])}. {scope}"
        )
    if _RIVAL.lower() in topics["caution"]:
        return Check(
            "Another solution fits about as well.", "caution", f"This report shows only one of them. {scope}"
        )
    if topics["caution"]:
        return Check(
            "Use this fit with care.", "caution", f"See the cautions on {joined(topics['caution'])}. {scope}"
        )
    return Check("This fit passed its checks.", "pass", scope)


def _count(estimates: Estimates) -> list[Check]:
    if estimates.n_components_probabilities is None:
        return []
    ranked = estimates.n_components_probabilities.sort_values(ascending=False, kind="stable")
    text = f"The number chosen is {ranked.index[0]} (selection probability {chance(ranked.iloc[0])})"
    if ranked.iloc[0] >= _SETTLED_COUNT:
        return [Check("Number of factors", "pass", f"{text}.")]
    rival = (
        f"{text}, but {ranked.index[1]} is also plausible ({chance(ranked.iloc[1])}). Compare the two fits."
    )
    return [Check("Number of factors", "caution", rival)]


def agreement(estimates: Estimates) -> Check:
    table = estimates.fit_indices
    values = {} if table is None else table["estimate"].loc[list(CUTOFFS)].dropna().to_dict()
    if not values:
        return Check("Fit", "unchecked", TOO_WIDE if table is None else table.loc["RMSEA", "note"])
    figures = ", ".join(f"{name} {fixed(value, 3)}" for name, value in values.items())
    short, poor = (
        [name for name, value in values.items() if (value - CUTOFFS[name][level]) * CUTOFFS[name][2] > 0]
        for level in (0, 1)
    )
    if poor:
        text = f"The model misses some of the correlations: {joined(poor)} {'is' if len(poor) == 1 else 'are'} poor"
        return Check("Fit", "caution", f"{text} by the usual rules of thumb ({figures}).")
    quality = "acceptably" if short else "well"
    return Check("Fit", "pass", f"The model reproduces the correlations {quality} ({figures}).")


def _main_pattern(estimates: Estimates) -> list[Check]:
    """Compare the largest eigenvalue of the sample correlations with the model's, where there are no fit indices.

    With far more variables than rows, a prior that favours distinct factors can outweigh the data.
    """
    fit = estimates.fit
    draws = whiten(fit.posterior.spaced(16))
    loadings, noise = draws.loadings[:, fit.posterior.fitted], draws.noise[:, fit.posterior.fitted]
    variance = np.square(loadings).sum(axis=2) + noise
    loadings = loadings / np.sqrt(variance)[:, :, None]
    common = np.linalg.eigvalsh(loadings.mT @ loadings).max(axis=1, initial=0.0).mean()
    # Noise alone adds about this much to a sample's largest eigenvalue (the Marchenko-Pastur edge).
    by_chance = np.mean(noise / variance) * (1 + np.sqrt(noise.shape[1] / fit.record.n_samples)) ** 2
    sample = fit.saturated.eigenvalues[0]
    if common + by_chance >= _LEAST_CAPTURED * sample:
        return []
    text = (
        f"The factors understate the strongest pattern in the correlations: its eigenvalue is {significant(sample)} "
        f"in the data and {significant(common)} in the model. The loadings may reflect the prior more than the data."
    )
    return [Check("Loadings", "caution", text)]


def _thin_factors(estimates: Estimates) -> list[Check]:
    thin = estimates.shown_factors[estimates.salience.sum(axis=0)[estimates.shown_factors] < _FEWEST_MEMBERS]
    if not len(thin) or estimates.fit.record.pooled or sentences.is_unaligned(estimates.fit):
        return []
    text = (
        f"Fewer than {_FEWEST_MEMBERS} variables load {SALIENT} or more on {joined(estimates.factors[thin])}. "
        "Such a factor is weakly determined, and may not recur in another sample."
    )
    return [Check("Weak factors", "caution", text)]
