"""Forward draws from the priors, written from their docstrings and sharing no code with the sampler.

Each takes the prior, a generator and a mask `free` of shape (replicates, factors, variables). It returns the
variance of each loading, and the hyperparameters under their names in the prior's state. Among them it may
put the `factor_precision`, and `pinned` loadings that are not normal.
"""

import numpy as np
from scipy import stats

from bayesfa import priors
from bayesfa.model.priors.correlations import LKJ_SHAPE
from bayesfa.model.priors.mgp import WidenedMGP
from bayesfa.model.priors.noise import ADAPTIVE_SHAPE

NOISE_UNITS = {"working": 1.0, "data": 2.5}


def inverse_gamma(rng, shape, rate, size):
    return rate / rng.gamma(shape, size=size)


def squared_scale(scale, rng, count):
    return inverse_gamma(rng, 1.0, 0.25, (count, 1, 1)) if scale is None else np.full((count, 1, 1), scale**2)


def lkj(rng, count, size):
    """The correlations of a Wishart matrix with size + 2 eta - 1 degrees of freedom are LKJ(eta)."""
    scatter = stats.wishart(size + 2 * LKJ_SHAPE - 1, np.eye(size)).rvs(count, rng).reshape(count, size, size)
    spread = np.sqrt(np.einsum("raa->ra", scatter))
    return scatter / spread[:, :, None] / spread[:, None, :]


def normal(prior, rng, free):
    variance = squared_scale(prior.scale, rng, len(free))
    return variance, {"variance": variance[:, 0]}


def matrix_t(prior, rng, free):
    count, size, _ = free.shape
    level = rng.gamma(2.0, prior.scale**2 / 2.0, (count, 1))
    wishart = stats.wishart(size + prior.extra_freedom, np.eye(size)).rvs(count, rng)
    # Standard normal loadings and scores with covariance Omega give the same model as the reverse.
    return 1.0, {"level": level, "factor_precision": wishart.reshape(count, size, size) / level[:, :, None]}


def mgp(prior, rng, free):
    count, size, _ = free.shape
    steps = rng.gamma(np.where(np.arange(size), prior.later_shape, prior.first_shape), size=(count, size))
    local = rng.gamma(prior.nu / 2, 2 / prior.nu, free.shape)
    local[:, :, -1] /= getattr(prior, "outcome_scale", 1.0) ** 2
    return 1.0 / (local * steps.cumprod(axis=1)[:, :, None]), {"steps": steps}


def cusp(prior, rng, free):
    count, size, _ = free.shape
    left = np.cumprod(1.0 - rng.beta(1.0, prior.concentration, (count, size)), axis=1)
    weights = -np.diff(left, prepend=1.0, append=0.0)
    choices = (rng.random((count, size, 1)) > 1.0 - left[:, None, :]).sum(axis=2)
    slab = inverse_gamma(rng, prior.shape, prior.rate, (count, size))
    variance = np.where(choices <= np.arange(size), prior.spike, slab)
    return variance[:, :, None], {"weights": weights, "choices": choices}


def mixture(prior, rng, free, slab, spike):
    count = len(free)
    inclusion = rng.random((count, 1)) if prior.inclusion is None else np.full((count, 1), prior.inclusion)
    included = free & (rng.random(free.shape) < inclusion[:, :, None])
    state = {"included": 1.0 * included, "slab": np.where(free, slab, 1.0), "inclusion": inclusion}
    return slab * np.where(included, 1.0, spike), state


def nmig(prior, rng, free):
    return mixture(prior, rng, free, inverse_gamma(rng, prior.alpha, prior.beta, free.shape), prior.c)


def ssvs(prior, rng, free):
    return mixture(prior, rng, free, squared_scale(prior.scale, rng, len(free)), prior.c**2)


def spike_slab(prior, rng, free):
    return mixture(prior, rng, free, squared_scale(prior.scale, rng, len(free)), 0.0)


def ordered_diagonal(prior, rng, free):
    count, size, variables = free.shape
    diagonal = np.abs(rng.normal(0.0, prior.scale, (count, size, 1))).cumsum(axis=1)
    on_diagonal = np.eye(size, variables)
    return diagonal**2 * (1.0 - on_diagonal), {"pinned": diagonal * on_diagonal}


FORWARD = {
    priors.Normal: normal,
    priors.MatrixT: matrix_t,
    priors.MGP: mgp,
    WidenedMGP: mgp,
    priors.CUSP: cusp,
    priors.NMIG: nmig,
    priors.SSVS: ssvs,
    priors.SpikeSlab: spike_slab,
    priors.OrderedDiagonal: ordered_diagonal,
}


def noise_variances(model, rng, count, typical):
    """Return the variances and their prior's level. The floors on both are too low to matter here."""
    prior, level = model.noise.prior, np.ones((count, 1))
    shape = (count, 1 if model.noise.pooled else len(typical))
    if prior is None:
        level = rng.exponential(size=(count, 1))
        rate = level * (typical.mean() if model.noise.pooled else typical)
        variances = inverse_gamma(rng, ADAPTIVE_SHAPE, rate, shape)
    elif isinstance(prior, priors.InverseGamma):
        variances = NOISE_UNITS[model.noise.unit] * inverse_gamma(rng, prior.shape, prior.rate, shape)
    else:
        variances = NOISE_UNITS[model.noise.unit] * rng.normal(0.0, prior.scale, shape) ** 2
    return variances * np.ones(len(typical)), level
