"""Draws from a confirmatory model's prior and of its data, written without the sampler's own density."""

from dataclasses import replace

import numpy as np
from confirmatory_models import table_of
from scipy.special import logit

from bayesfa.model.confirmatory.coordinates import Units
from bayesfa.model.confirmatory.scaling import release_markers
from bayesfa.model.confirmatory.table import COVARIANCE, MEAN, PATH
from bayesfa.samplers.confirmatory.hamiltonian import pack_metric
from bayesfa.samplers.confirmatory.target import Target
from bayesfa.samplers.confirmatory.tuning import Tuning


def _shrunk(shrunk, position, rng):
    prior, count = shrunk.prior, len(position)
    scale, inclusion = np.full((count, 1), prior.scale), np.full((count, 1), prior.inclusion)
    if prior.learns_scale:
        scale /= np.sqrt(rng.exponential(size=(count, 1)))
        position[:, shrunk.first] = np.log(scale[:, 0])
    if prior.learns_inclusion:
        inclusion = rng.random((count, 1))
        position[:, shrunk.first + prior.learns_scale] = logit(inclusion[:, 0])
    shape = (count, len(shrunk.members))
    standard = rng.standard_normal(shape) if np.isinf(prior.df) else rng.standard_t(prior.df, shape)
    centres = np.where(shrunk.centres >= 0, position[:, shrunk.centres], 0.0)
    position[:, shrunk.members] = centres + standard * scale * np.where(
        rng.random(shape) < inclusion, 1, prior.spike
    )


def path_model(table, values, group):
    """Return each replicate's residual covariance, whole covariance and mean coefficients, over all nodes."""
    own, size = table.entries(group), table.n_nodes
    matrices = np.zeros((len(values), 3, size, size))
    matrices[:, table.kind[own], table.row[own], table.column[own]] = values[:, own]
    residual = matrices[:, COVARIANCE] + matrices[:, COVARIANCE].mT * (1 - np.eye(size))
    reach = np.linalg.inv(np.eye(size) - matrices[:, PATH])
    for node in [*table.factor_order, *range(len(table.variables))]:
        if node in table.row[own][table.total[own]]:
            whole = np.einsum("ra,rab,rb->r", reach[:, node], residual, reach[:, node])
            later = residual[:, node, node]
            residual[:, node, node] = later - (whole - later)
    return residual, reach @ residual @ reach.mT, reach @ matrices[:, MEAN, :, : len(table.terms)]


def _propose(target, rng, count):
    """Return positions, the entries with residual variances, and the log of prior over proposal."""
    table, coordinates, priors = target.table, target.coordinates, target.priors
    index = np.where(coordinates.common >= 0, coordinates.common, coordinates.index)
    position = rng.standard_normal((count, coordinates.size)) / np.sqrt(np.maximum(priors.precision, 1e-9))
    variances = table.variance & table.free
    rate = np.bincount(index[variances], priors.rate[variances], coordinates.size)
    position[:, rate > 0] = rng.exponential(1 / rate[rate > 0], (count, np.sum(rate > 0)))
    log_weight = position[:, rate > 0] @ rate[rate > 0]
    for shrunk in priors.families:
        _shrunk(shrunk, position, rng)
    values = coordinates.offset + coordinates.slope * position[:, coordinates.index]
    pairs = np.flatnonzero((table.kind == COVARIANCE) & ~table.variance & table.free)
    for entry in pairs[np.unique(index[pairs], return_index=True)[1]]:
        ends = np.isin(table.row, [table.row[entry], table.column[entry]]) & (
            table.group == table.group[entry]
        )
        bound = np.sqrt(np.abs(values[:, ends & table.variance].prod(axis=1)))
        position[:, index[entry]] = bound * rng.uniform(-1, 1, count)
        log_weight += np.log(bound)
    values = coordinates.offset + coordinates.slope * position[:, coordinates.index]
    resolved = values.copy()
    for group in range(table.n_groups):
        residual, covariance, _ = path_model(table, values, group)
        log_weight[np.linalg.eigvalsh(residual)[:, 0] < 1e-6] = -np.inf
        own = table.variance & (table.group == group)
        resolved[:, own] = residual[:, table.row[own], table.row[own]]
        own &= target.total & table.free
        position[:, coordinates.index[own]] = covariance[:, table.row[own], table.row[own]]
    return position, resolved, log_weight - resolved @ priors.rate


def draw_prior(target, rng, count):
    """Return positions and their entries, by rejection. The rarest thousandth of the weights are capped."""
    kept, bound = [], None
    while sum(len(position) for position, _ in kept) < count:
        position, values, log_weight = _propose(target, rng, 5000)
        bound = np.quantile(log_weight[log_weight > -np.inf], 0.999) if bound is None else bound
        accepted = log_weight - bound > -rng.exponential(size=len(position))
        kept.append((position[accepted], values[accepted]))
    return [np.concatenate(parts)[:count] for parts in zip(*kept, strict=True)]


def row_models(table, values):
    """Return the variables' means (replicate, group, variable, term) and covariances."""
    p, plain = len(table.variables), replace(table, total=np.zeros_like(table.total))
    models = [path_model(plain, values, group) for group in range(table.n_groups)]
    return np.stack([m[2][:, :p] for m in models], axis=1), np.stack(
        [m[1][:, :p, :p] for m in models], axis=1
    )


def cross_products(design, rows):
    both = np.concatenate([np.broadcast_to(design, (*rows.shape[:-1], design.shape[1])), rows], axis=-1)
    return both.mT @ both


def make_target(text, options):
    """Return a model's posterior, for data that are yet to be replaced, and a design of six rows."""
    options = dict(options)
    cross, differences = options.pop("cross", None), options.pop("differences", None)
    table = release_markers(table_of(text, cross_loadings=cross is not None, **options))[0]
    design = np.c_[np.ones(6), np.linspace(-1.0, 1.0, 6)][:, : len(table.terms)]
    products = np.tile(6.0 * np.eye(len(table.terms) + len(table.variables)), (table.n_groups, 1, 1))
    return Target(table, Units.plain(table), products, cross, differences), design


def short_steps(target):
    return Tuning(pack_metric(target.information(target.mode()[None]).inverse_root()), 0.3, 1.5)


def statistics(target, positions, values, products, *more):
    """Return the unknowns, and functions that tie them to one another and to the data."""
    means, covariances = row_models(target.table, values)
    contrast = np.concatenate([-means, np.broadcast_to(np.eye(means.shape[2]), covariances.shape)], axis=3)
    misfit = np.trace(np.linalg.solve(covariances, contrast @ products @ contrast.mT), axis1=2, axis2=3)
    own = np.c_[
        positions, values[:, target.total].round(12), misfit, np.linalg.slogdet(covariances)[1], *more
    ]
    return {str(column): draws for column, draws in enumerate(own.T)}


def draw_rows(table, values, design, rng):
    """Return the variables (replicate, group, row, variable)."""
    means, covariances = row_models(table, values)
    noise = rng.standard_normal((*means.shape[:2], len(design), means.shape[2]))
    return design @ means.mT + noise @ np.linalg.cholesky(covariances).mT
