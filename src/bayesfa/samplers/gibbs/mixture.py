"""Draws from a weighted mixture of the posteriors at several values of the outcome's noise variance."""

from operator import itemgetter

import numpy as np

from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import OutcomeSpec
from bayesfa.samplers.draws import Draws
from bayesfa.samplers.gibbs.chain import Chain

_SETTLING = 0.1  # sweeps after each change of variance, as a share of those that follow


def record_mixture(chain: Chain, outcome: OutcomeSpec, out: Draws, thin: int, tick: Tick) -> None:
    """Visit the variances from the least to the greatest and back, staying at each in proportion to its weight.

    The draws stay in the order in which they were made, and each half of them holds the whole mixture.
    """
    assert out.component is not None
    along = (np.arange(len(out.noise)) + 0.5) / len(out.noise)
    out.component[:] = np.searchsorted(np.cumsum(outcome.weights)[:-1], 1.0 - np.abs(2.0 * along - 1.0))
    for visit in np.split(np.arange(len(along)), np.flatnonzero(np.diff(out.component)) + 1):
        chain.hold_outcome(outcome.variances[out.component[visit[0]]])
        chain.skip(int(_SETTLING * len(visit) * thin), lambda steps: tick(0))
        chain.record(out.map(itemgetter(slice(visit[0], visit[-1] + 1))), thin, tick)
