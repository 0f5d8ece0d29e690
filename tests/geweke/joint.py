"""Draws of everything from the model, laid out as a chain holds it. Replicates are on the first axis."""

from dataclasses import dataclass, field

import numpy as np

from bayesfa.data.problem import Problem
from bayesfa.data.table import Table
from bayesfa.kernels.moves import PINNED
from bayesfa.model.spec import Model
from bayesfa.priors import InverseGamma, Prior
from bayesfa.samplers.gibbs.cells import THRESHOLD_VARIANCE
from bayesfa.samplers.gibbs.noise import ORDINAL_NOISE
from geweke.priors import FORWARD, lkj, noise_variances

MEAN_VARIANCE = 25.0
"""Low enough for the mean's prior to matter, and above any noise variance that a latent case draws."""


@dataclass(frozen=True)
class Case:
    """A model, the shape of its data, and how to sweep. The data are few, so that the prior matters."""

    prior: Prior
    factors: int = 3
    variables: int = 5
    complete: int = 12  # rows
    options: dict = field(default_factory=dict)  # of the model
    relax: float = -0.8
    attention: float = 0.3
    rounds: int = 1
    incomplete: int = 0  # more rows, which alone have latent cells
    terms: int = 0  # of the design
    missing: float = 0.0  # each cell's chance
    censored: tuple = ()  # variables
    levels: tuple = ()  # of the first variables
    extra_sweeps: int = 0

    @property
    def model(self):
        defaults = {"noise_prior": InverseGamma(5.0, 3.0), "triangular": self.prior.self_identifying}
        return Model(self.factors, self.prior, **defaults | self.options)

    @property
    def all_levels(self):
        return np.pad(np.array(self.levels, np.intp), (0, self.variables - len(self.levels)))

    @property
    def typical(self):
        """The rough variances, which the adaptive noise prior follows."""
        return np.linspace(0.1, 0.4, self.variables)


def draw_parameters(case, rng, count):
    model, shape = case.model, (count, case.factors, case.variables)
    free = np.triu(np.ones(shape, bool)) if model.triangular else np.ones(shape, bool)
    variance, own = FORWARD[type(case.prior)](case.prior, rng, free)
    variance = variance * free
    draw = {
        "loadings": np.sqrt(variance) * rng.normal(size=shape) + own.pop("pinned", 0.0),
        "precision": np.divide(1.0, variance, out=np.full(shape, PINNED), where=variance > 0.0),
        "factor_precision": own.pop("factor_precision", np.tile(np.eye(case.factors), (count, 1, 1))),
    }
    if model.correlated:
        own["correlations"] = lkj(rng, count, case.factors)
        draw["factor_precision"] = np.linalg.inv(own["correlations"])
    noise, draw["noise_level"] = noise_variances(model, rng, count, case.typical)
    noise[:, case.all_levels > 0] = ORDINAL_NOISE
    if model.outcome_variance is not None:
        noise[:, -1] = model.outcome_variance
    return draw | {"noise_precision": 1.0 / noise} | {f"prior.{name}": value for name, value in own.items()}


def draw_joint(case, rng, count):
    """Return the contents of a chain's arrays by name, and the problem that each replicate observes."""
    draw, rows = draw_parameters(case, rng, count), case.complete + case.incomplete
    design = np.c_[np.ones(rows), rng.normal(size=(rows, case.terms))][:, : case.terms]
    basis = np.ascontiguousarray(np.linalg.qr(design).Q.T)
    off_basis = np.eye(rows) - basis.T @ basis
    root = np.linalg.cholesky(np.linalg.inv(draw["factor_precision"]))
    scores = root @ rng.normal(size=(count, case.factors, rows)) @ off_basis
    noise = rng.normal(size=(count, case.variables, rows)) / np.sqrt(draw["noise_precision"])[:, :, None]
    coordinates = rng.normal(0.0, np.sqrt(MEAN_VARIANCE), (count, case.variables, case.terms))
    values = coordinates @ basis + draw["loadings"].mT @ scores + noise @ off_basis

    basis, values, scores, silent = _collapse(case, basis, values, scores)
    if silent < 2 * case.factors:
        held = np.pad(values, ((0, 0), (0, 0), (0, silent)))
        draw["scores"] = scores
    else:
        held, quiet = values, scores[:, :, -silent:]
        quiet = np.linalg.cholesky(quiet @ quiet.mT)
        draw["scores"] = np.concatenate([scores[:, :, :-silent], quiet, np.zeros_like(quiet)], axis=2)
    draw["data"] = held - coordinates @ np.pad(basis, ((0, 0), (0, held.shape[2] - basis.shape[1])))
    draw["squares"] = np.square(draw["data"]).sum(axis=2)
    if not case.incomplete:
        rest = Table(np.zeros((0, case.variables)), np.zeros((0, 0)), case.all_levels)
        return draw, [_problem(case, values[0].copy(), basis, rest, silent)]

    cuts = [np.sort(rng.normal(0.0, np.sqrt(THRESHOLD_VARIANCE), (count, n - 1))) for n in case.levels]
    draw |= {
        "latent.values": held,
        "latent.coordinates": coordinates,
        "latent.deviation": rng.normal(size=coordinates.shape),
        "latent.thresholds": np.concatenate([np.zeros((count, 0)), *cuts], axis=1),
    }
    seen, side = _observe(case, rng, values[:, :, -case.incomplete :].mT, cuts)
    design, levels = basis[:, -case.incomplete :].T, case.all_levels
    tables = (Table(seen[i], design, levels, side[i] if case.censored else None) for i in range(count))
    return draw, [_problem(case, own, basis, rest, silent) for own, rest in zip(values, tables, strict=True)]


def _collapse(case, basis, values, scores):
    """Rotate the complete rows so that as many as can be are zero, and put the scores of those ones last."""
    complete, loud = case.complete, min(case.complete, case.terms + case.variables)
    if loud == complete:
        return basis, values, scores, 0
    both = np.concatenate([np.tile(basis, (len(values), 1, 1)), values], axis=1)
    turn = np.linalg.qr(both[:, :, :complete].mT, mode="complete").Q
    both = np.concatenate([both[:, :, :complete] @ turn[:, :, :loud], both[:, :, complete:]], axis=2)
    turned = scores[:, :, :complete] @ turn
    scores = np.concatenate([turned[:, :, :loud], scores[:, :, complete:], turned[:, :, loud:]], axis=2)
    # The design comes first in the factorization, so it turns alike in every replicate.
    return both[0, : case.terms].copy(), both[:, case.terms :], scores, complete - loud


def _observe(case, rng, values, cuts):
    """Coarsen (replicates, rows, variables) values into levels, limits and gaps."""
    seen, side = values.copy(), np.zeros(values.shape, np.int8)
    for j, own in enumerate(cuts):
        seen[:, :, j] = (values[:, :, j, None] > own[:, None, :]).sum(axis=2)
    for j in case.censored:
        lower, upper = np.sort(rng.normal(0.0, 1.5, (2, *values.shape[:2])), axis=0)
        seen[:, :, j] = np.clip(values[:, :, j], lower, upper)
        side[:, :, j] = np.sign(values[:, :, j] - seen[:, :, j])
    gaps = rng.random(values.shape) < case.missing
    gaps[:, 0, -1] = case.missing > 0.0  # so that no replicate is without one
    seen[gaps], side[gaps] = np.nan, 0
    return seen, side


def _problem(case, data, basis, rest, silent):
    return Problem(
        data=data,
        basis=basis,
        rest=rest,
        freedom=case.complete + case.incomplete - case.terms,
        silent=silent,
        variance=case.typical,
        all_thresholds=np.zeros(sum(case.levels) - len(case.levels)),
        kept=np.ones(case.variables, bool),
        all_levels=rest.levels,
        unit=np.ones(case.variables),
        offset=np.zeros((case.terms, case.variables)),
        to_coefficients=np.eye(case.terms),
    )
