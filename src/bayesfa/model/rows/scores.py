"""Factor scores."""

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats, Ints
from bayesfa.data.table import Table
from bayesfa.kernels.threads import split
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.complete import score_weights
from bayesfa.model.rows.conditional import is_complete, visit
from bayesfa.model.rows.model import Conditional, by_group, colouring, fitted_variables, run, streams, whiten


@by_group(axis=0)
def score_means(parameters: Parameters, table: Table, n_threads: int = 1) -> Floats:
    """Return the posterior mean scores, of shape (rows, factors). A wholly missing row gets zeros."""
    _, variables, factors = parameters.loadings.shape
    means = np.empty((len(table), factors))
    complete, colour = is_complete(parameters, table), colouring(parameters)

    def use(rows: Ints, conditional: Conditional) -> None:
        means[rows] = (conditional.mean @ colour).mean(axis=0)

    if not complete.all():
        visit(whiten(parameters), table, use, n_threads, wanted=~complete)
    if complete.any():
        # These rows' scores are linear in their values, so the draws can be averaged first.
        weights, centre = score_weights(parameters, n_threads), parameters.coefficients.mean(axis=0)
        shift = ((parameters.coefficients - centre) @ weights).mean(axis=0)
        average, fitted = weights.mean(axis=0), fitted_variables(parameters)
        positions = np.flatnonzero(complete)

        def work(block: slice) -> None:
            part = table.take(positions[block])
            centred = np.where(fitted, part.values - part.design @ centre, 0.0)
            means[positions[block]] = centred @ average - part.design @ shift

        run(work, split(len(positions), variables, least=32), n_threads)
    return (
        means
        if parameters.score_placing is None
        else _place(means, parameters.score_placing.mean(axis=0), table)
    )


@by_group(axis=0)
def score_deviations(parameters: Parameters, table: Table, n_threads: int = 1) -> Floats:
    """Return the scores' posterior standard deviations (row, factor), which count the spread between draws too."""
    variances = np.empty((len(table), parameters.loadings.shape[2]))
    colour, placing = colouring(parameters), parameters.score_placing

    def use(rows: Ints, conditional: Conditional) -> None:
        means, within = conditional.mean @ colour, np.square(conditional.root @ colour[:, None]).sum(axis=2)
        if placing is not None:
            means, within = _place(means, placing, table.take(rows)), within * placing[:, :1] ** 2
        variances[rows] = within.mean(axis=0) + means.var(axis=0)

    visit(whiten(parameters), table, use, n_threads, covariance=True)
    return np.sqrt(variances)


@by_group(axis=1)
def score_draws(
    parameters: Parameters, table: Table, rng: Generator, kind: str = "posterior", n_threads: int = 1
) -> Floats:
    """Return one draw of the scores for each posterior draw, of shape (draws, rows, factors).

    With `kind="bartlett"` the scores' prior is left out, so they aren't shrunk towards zero. They are then
    NaN in a row whose cells don't determine every factor. An ordinal or censored cell enters through the
    Gaussian approximation of its likelihood around the row's posterior, which keeps extreme rows finite.
    """
    if kind not in ("posterior", "bartlett"):
        raise ValueError(f"kind must be 'posterior' or 'bartlett', not {kind!r}.")
    if kind == "bartlett" and parameters.pairs is not None:
        raise ValueError("Bartlett's scores are not available for a model with residual covariances.")
    draws, _, factors = parameters.loadings.shape
    scores = np.empty((draws, len(table), factors))
    colour, stream = colouring(parameters), streams(rng)

    def use(rows: Ints, conditional: Conditional) -> None:
        scores[:, rows] = conditional.sample(stream(rows[0])) @ colour

    visit(whiten(parameters), table, use, n_threads, prior=kind == "posterior", covariance=True)
    return scores if parameters.score_placing is None else _place(scores, parameters.score_placing, table)


def _place(scores: Floats, placing: Floats, table: Table) -> Floats:
    return np.asarray(scores * placing[..., :1, :] + table.design @ placing[..., 1:, :])
