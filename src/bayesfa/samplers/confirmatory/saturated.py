"""The groups' means and covariances with no model for them, where some cells are latent.

It is the chain of `samplers.saturated`, but keeps the means, and lets groups share their thresholds.
"""

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.kernels.threads import Tick
from bayesfa.model.confirmatory.moments import regression
from bayesfa.model.confirmatory.table import ParameterTable
from bayesfa.samplers.confirmatory.cells import Completer
from bayesfa.samplers.confirmatory.working import WorkingData
from bayesfa.samplers.latent.tiles import lay_out
from bayesfa.samplers.saturated import draw_covariance_root, set_covariance

_SETTLING, _STEPS, _SPACING = 60, 400, 2


def saturate_groups(table: ParameterTable, data: WorkingData, tick: Tick) -> tuple[Floats, Floats]:
    """Return the cross-products that the estimates imply, and replicates of the estimates' error."""
    rng, p, q = np.random.default_rng(0), len(table.variables), len(table.terms)
    tiles = {group: lay_out(rest) for group, rest in data.rests.items()}
    completer = Completer(data, tiles, p, table.shares_thresholds, rng)
    designs, counts = data.rough[:, :q, :q], data.rough[:, 0, 0]
    values, vectors = np.linalg.eigh(designs)
    spreads = vectors / np.sqrt(np.where(values > 1e-10 * counts[:, None], values, np.inf))[:, None, :]
    total, draws = np.zeros((len(counts), p, q + p)), []
    for step in range(_SETTLING + _STEPS):
        means, covariances = regression(completer.products, q)
        drawn = np.empty_like(total)
        for group, count in enumerate(counts):
            # One more row of independent values keeps a correlation off 1, and an ordinal variable's scale off 0.
            extra = np.where(table.levels > 0, np.maximum(covariances[group].diagonal(), 1.0), 1e-6)
            root = draw_covariance_root(rng, count * covariances[group] + np.diag(extra), count)
            drawn[group, :, :q] = means[group] + root @ rng.standard_normal((p, q)) @ spreads[group].T
            drawn[group, :, q:] = root @ root.T
            if group in completer.latents:
                completer.latents[group].means[:] = drawn[group, :, :q]
                set_covariance(completer.latents[group], drawn[group, :, q:])
        if step >= _SETTLING:
            total += _identified(np.concatenate([means, covariances], axis=2), table) / _STEPS
            draws += [_identified(drawn, table)] * (step % _SPACING == 0)
        completer.step(rng, -1.0)
        tick(1)
    crossed = total[:, :, :q] @ designs
    scatters = counts[:, None, None] * total[:, :, q:] + crossed @ total[:, :, :q].mT
    return np.block([[designs, crossed.mT], [crossed, scatters]]), (draws - np.mean(draws, axis=0)).astype(
        np.float32
    )


def _identified(moments: Floats, table: ParameterTable) -> Floats:
    """Give each ordinal variable intercept zero and variance one, in the first group that has its thresholds."""
    q, ordinal = len(table.terms), table.levels > 0
    reference = moments[:1] if table.shares_thresholds else moments
    sd = np.where(ordinal, np.sqrt(reference[:, :, q:].diagonal(axis1=1, axis2=2)), 1.0)
    result = moments / sd[:, :, None]
    result[:, :, 0] -= ordinal * reference[:, :, 0] / sd
    result[:, :, q:] /= sd[:, None, :]
    return result
