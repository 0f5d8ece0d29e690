"""Draws of everything from the model, laid out as a chain holds it. Replicates are on the first axis."""

from dataclasses import dataclass, field

import numpy as np
from simulated import specify

from bayesfa.data.cells import Cells
from bayesfa.data.problem import Problem
from bayesfa.data.table import Table
from bayesfa.kernels.moves import PINNED
from bayesfa.model.priors.base import Symmetry
from bayesfa.priors import InverseGamma, Prior
from bayesfa.samplers.gibbs.noise import ORDINAL_NOISE
from bayesfa.samplers.latent.tiles import THRESHOLD_VARIANCE
from geweke.priors import FORWARD, NOISE_UNITS, lkj, noise_variances

MEAN_VARIANCE = 6.0
"""Low enough for the mean's prior to matter."""


@dataclass(frozen=True)
class Case:
    """A model, the shape of its data, and how to sweep. The data are few, so that the prior matters."""

    prior: Prior
    factors: int = 3
    variables: int = 5
    complete: int = 12  # rows
    options: dict = field(default_factory=dict)  # of the model
    relax: float = -0.8
    marginals: float = 0.3
    rounds: int = 1
    incomplete: int = 0  # more rows, which alone have latent cells
    terms: int = 0  # of the design
    missing: float = 0.0  # each cell's chance
    censored: tuple = ()  # variables
    levels: tuple = ()  # of the first variables
    collapsed: bool = False  # whether the completed rows are reduced to a root
    repeats: int = 1

    @property
    def model(self):
        defaults = {"noise_prior": InverseGamma(5.0, 3.0), "triangular": self.prior.symmetry is Symmetry.NONE}
        return specify(self.factors, self.prior, **defaults | self.options)

    @property
    def all_levels(self):
        return np.pad(np.array(self.levels, np.intp), (0, self.variables - len(self.levels)))

    @property
    def typical(self):
        """The rough variances, which the adaptive noise prior follows."""
        return np.linspace(0.1, 0.4, self.variables)


def draw_parameters(case, rng, count):
    model, shape = case.model, (count, case.factors, case.variables)
    free = np.triu(np.ones(shape, bool)) if model.pattern.triangular else np.ones(shape, bool)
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
    if model.outcome is not None:
        noise[:, -1] = model.outcome.variances[0]
    return draw | {"noise_precision": 1.0 / noise} | {f"prior.{name}": value for name, value in own.items()}


def draw_joint(case, rng, count):
    """Return the contents of a chain's arrays by name, and the problem that each replicate observes."""
    draw, rows = draw_parameters(case, rng, count), case.complete + case.incomplete
    design = np.c_[np.ones(rows), rng.normal(size=(rows, case.terms))][:, : case.terms]
    basis = np.ascontiguousarray(np.linalg.qr(design).Q.T)
    scores = np.linalg.cholesky(np.linalg.inv(draw["factor_precision"])) @ rng.normal(
        size=(count, case.factors, rows)
    )
    noise = rng.normal(size=(count, case.variables, rows)) / np.sqrt(draw["noise_precision"])[:, :, None]
    means = rng.normal(0.0, np.sqrt(MEAN_VARIANCE), (count, case.variables, case.terms))
    basis, values = _collapse(case, basis, means @ basis + draw["loadings"].mT @ scores + noise)

    first, data = basis.shape[1] - case.incomplete, values - means @ basis
    cuts = [np.sort(rng.normal(0.0, np.sqrt(THRESHOLD_VARIANCE), (count, n - 1))) for n in case.levels]
    seen, side = (
        _observe(case, rng, values[:, :, first:].mT, cuts)
        if case.incomplete
        else (values[:1, :, :0].mT, [None])
    )
    problems = [
        _problem(case, own, basis, Cells.from_table(Table(cells, basis[:, first:].T, case.all_levels, sides)))
        for own, cells, sides in zip(values, seen, side, strict=False)
    ]
    if case.incomplete:
        draw |= {
            "latent.means": means,
            "latent.thresholds": np.concatenate([np.zeros((count, 0)), *cuts], axis=1),
        }
    if case.collapsed:
        data = np.linalg.cholesky(data @ data.mT)
    draw["data"], draw["scores"] = _with_scores(case, rng, draw, data, rows - data.shape[2])
    draw["squares"] = np.square(data).sum(axis=2)
    return draw, problems


def _collapse(case, basis, values):
    """Rotate the complete rows so that as many as can be are zero, and drop those."""
    complete = case.complete
    both = np.concatenate([np.tile(basis, (len(values), 1, 1)), values], axis=1)
    if complete > case.terms + case.variables:
        both = np.concatenate(
            [np.linalg.qr(both[:, :, :complete].mT, mode="r").mT, both[:, :, complete:]], axis=2
        )
    # The design comes first in the factorization, so it turns alike in every replicate.
    return both[0, : case.terms].copy(), both[:, case.terms :]


def _with_scores(case, rng, draw, data, zero_rows):
    """Draw the rows' scores from their conditional. The zero rows are written out if few, and else get a root."""
    weighted, padded = (
        draw["loadings"] * draw["noise_precision"][:, None, :],
        np.pad(data, ((0, 0), (0, 0), (0, zero_rows))),
    )
    covariance = np.linalg.inv(draw["factor_precision"] + weighted @ draw["loadings"].mT)
    scores = covariance @ weighted @ padded
    scores += np.linalg.cholesky(covariance) @ rng.normal(size=scores.shape)
    if zero_rows < 2 * case.factors:
        return padded, scores
    quiet = np.linalg.cholesky(scores[:, :, -zero_rows:] @ scores[:, :, -zero_rows:].mT)
    return data, np.concatenate([scores[:, :, :-zero_rows], quiet, np.zeros_like(quiet)], axis=2)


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


def _problem(case, values, basis, rest):
    first = basis.shape[1] - len(rest)
    return Problem(
        data=values[:, :first].copy(),
        basis=basis[:, :first].copy(),
        rest=rest,
        rough_values=values[:, first:].T.astype(np.float32),
        residual_df=case.complete + case.incomplete - case.terms,
        variance=case.typical,
        all_thresholds=np.zeros(sum(case.levels) - len(case.levels)),
        kept=np.ones(case.variables, bool),
        all_levels=rest.levels,
        unit=np.full(case.variables, NOISE_UNITS["data"] ** -0.5),
        offset=np.zeros((case.terms, case.variables)),
        to_coefficients=np.eye(case.terms),
    )
