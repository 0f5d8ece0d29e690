"""Direct effects: what predictors do to the outcome beside the factors (compare Hahn, Carvalho and Mukherjee 2013).

The factor model's posterior for the slopes is taken as normal. Dividing out the likelihood then leaves its prior, so
adding direct effects to that prior uses no row twice. There are none; or one, whose size has a heavy tail; or a small
one for every predictor. The posterior mean is an average over these cases, each of which is in closed form.
"""

import numpy as np
from scipy.special import softmax

from bayesfa.arrays import Floats

_NONE, _ONE, _ALL = 0.5, 0.25, 0.25
_VARIANCES = 0.001 * 4.0 ** np.arange(8)  # as a share of the residual variance, for one standard deviation
_CHANCES = 0.5 ** np.arange(8) / np.sum(0.5 ** np.arange(8))  # which is a Cauchy's tail
# Effects for all stop at this many of the variances. Large ones would let a few outlying rows undo all shrinkage.
_SMALL = 3
_LEAST_SHRINKAGE = 0.1  # Monte Carlo error can make a posterior look wider than the likelihood


def direct_effects(gradient: Floats, information: Floats, covariance: Floats, rows: float) -> Floats:
    """Return how far direct effects move the slopes' posterior mean.

    The log likelihood's `gradient` and `information` are at that mean, and `covariance` is the posterior's.
    """
    units = np.sqrt(information.diagonal())
    gradient, information = gradient / units, information / np.outer(units, units)
    values, vectors = np.linalg.eigh(information)
    root = vectors * np.sqrt(np.maximum(values, 1e-14))
    kept, axes = np.linalg.eigh(root.T @ (covariance * np.outer(units, units)) @ root)
    shrinkage = np.clip(1.0 - kept, _LEAST_SHRINKAGE, 1.0)
    # With the factors' part integrated out, direct effects d have log likelihood gradient'd - d'(precision)d / 2.
    precision = root @ axes * shrinkage @ (root @ axes).T

    own, spread = precision.diagonal(), 4.0 * rows * _VARIANCES[:, None]
    single = spread / (1.0 + spread) * gradient / own
    log_single = np.log(_ONE * _CHANCES[:, None] / len(own)) + 0.5 * (single * gradient - np.log1p(spread))

    strengths, directions = np.linalg.eigh(precision)
    along, spread = gradient @ directions, rows * _VARIANCES[:_SMALL, None]
    dense = spread / (1.0 + spread * strengths) * along
    log_dense = np.log(_ALL * _CHANCES[:_SMALL] / _CHANCES[:_SMALL].sum()) + 0.5 * (
        dense * along - np.log1p(spread * strengths)
    ).sum(axis=1)

    chances = softmax(np.r_[log_single.ravel(), log_dense, np.log(_NONE)])
    mean = (chances[: single.size].reshape(single.shape) * single).sum(axis=0)
    mean += directions @ (chances[single.size : -1] @ dense)
    # The factors' part gives way to the direct effects wherever it had followed the data.
    return np.asarray(np.linalg.solve(root.T, axes * shrinkage @ (root @ axes).T @ mean) / units)
