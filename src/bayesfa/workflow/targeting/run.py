"""A regression's run, which lasts until its coefficients have converged.

Spare columns trade variance with one another, and with the noise, far more slowly than the regression that they imply
settles. So the loadings are oriented and checked once, at the end, and a note says if they fall short.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Ints
from bayesfa.data.schema import Schema
from bayesfa.model.rotation import best_start
from bayesfa.posterior.alignment import column_signs
from bayesfa.posterior.assembly import Presentation, assemble, identify
from bayesfa.posterior.blocks import multiply_in_place
from bayesfa.posterior.diagnostics import Diagnostics, Watched, diagnose, watch, within_components
from bayesfa.posterior.equation import implied_equation
from bayesfa.posterior.posterior import Posterior, flatten, posterior_mean
from bayesfa.samplers.draws import Draws
from bayesfa.samplers.method import Job, Sampler
from bayesfa.workflow.fit import all_variables, cut_names
from bayesfa.workflow.gathering import Gathering
from bayesfa.workflow.run_length import converge

_IDLE = 0.1  # a factor matters if its squared standardized mean loadings add up to more
_MOST_CHECKED = 300  # variables whose loadings are checked


class Finished(NamedTuple):
    posterior: Posterior
    weak: list[int]  # as from `identify`
    diagnostics: Diagnostics
    notes: list[str]


def run_regression(sampler: Sampler, job: Job, schema: Schema, shown: Presentation) -> Finished:
    """Sample, and then orient the loadings."""
    threads = job.runner.n_threads
    present = partial(_present, Gathering(sampler), job, schema, shown)
    (posterior, component), diagnostics = converge(sampler, present, threads)
    if shown.rotation == "varimax" and shown.identification == "align":
        posterior, weak = identify(posterior, job.spec, replace(shown, rotation=None), threads)
        _rotate_mean(posterior, threads)
    else:
        posterior, weak = identify(posterior, job.spec, shown, threads)
    checked = diagnostics.mixed and shown.identification is not None
    notes = _check_factors(posterior, schema, shown, component) if checked else []
    return Finished(posterior, weak, replace(diagnostics, subject="coefficients"), notes)


def _present(
    gathering: Gathering, job: Job, schema: Schema, shown: Presentation, draws: Draws
) -> tuple[tuple[Posterior, Ints | None], list[Watched]]:
    new = assemble(draws, job.problem, job.spec, shown.standardized, job.rng)
    slopes, _, residual_variance = implied_equation(new, schema.classes is not None)
    posterior, component = gathering.add_posterior(new), gathering.add("component", draws.component)
    watched = [
        watch("coef", gathering.add("slopes", slopes), schema.variables),
        watch(
            "residual_variance",
            gathering.add("residual", residual_variance[..., None]),
            all_variables(schema)[-1:],
        ),
    ]
    if schema.ordinal:
        watched.append(watch("thresholds", posterior.thresholds, cut_names(schema)))
    return (posterior, component), [within_components(own, component) for own in watched]


def busy_factors(posterior: Posterior) -> Ints:
    """Return the positions of a regression's factors, less the idle ones that it keeps for prediction."""
    variances = posterior_mean(posterior.communalities) + posterior_mean(posterior.uniquenesses)
    shares = (
        np.square(posterior_mean(posterior.loadings)) / np.where(variances > 0.0, variances, 1.0)[:, None]
    )
    return np.flatnonzero(shares.sum(axis=0) > _IDLE)


def _rotate_mean(posterior: Posterior, n_threads: int) -> None:
    """Turn aligned draws, all alike and in place, so that the mean of the factors that matter is at its varimax."""
    busy, mean, turn = (
        busy_factors(posterior),
        posterior_mean(posterior.loadings),
        np.eye(posterior.n_factors),
    )
    if len(busy) > 1:
        own = best_start(mean[:, busy], "varimax")
        rotated = mean[:, busy] @ own
        order = np.argsort(-np.square(rotated).sum(axis=0))
        turn[np.ix_(busy, busy)] = (own * column_signs(rotated))[:, order]
        draws = flatten(posterior.loadings)
        multiply_in_place(draws, np.broadcast_to(turn, (len(draws), *turn.shape)), n_threads)


def _check_factors(
    posterior: Posterior, schema: Schema, shown: Presentation, component: Ints | None
) -> list[str]:
    names, busy = all_variables(schema), busy_factors(posterior)
    step = -(-len(names) // _MOST_CHECKED)
    factors = np.array(shown.factors(posterior.n_factors))[busy].tolist()
    watched = [watch("uniquenesses", posterior.uniquenesses, names)]
    if factors:
        watched.append(watch("loadings", posterior.loadings[:, :, ::step][..., busy], names[::step], factors))
    found = diagnose([within_components(own, component) for own in watched], [])[0]
    if found.mixed or not found.listed:
        return []
    return [
        "The run ended when the coefficients had converged. The loadings and uniquenesses had not, so take them as "
        f"rough: R-hat is {found.max_rhat:.3f} for {found.worst_rhat} and ESS is {found.min_ess:,.0f} for "
        f"{found.worst_ess}. To settle them too, set `draws` and `thin` higher."
    ]
