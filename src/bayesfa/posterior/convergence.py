"""Rank-normalized split R-hat and effective sample sizes.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as in ArviZ.
One sort per quantity serves the ranks, the folded ranks and both tail quantiles.
"""

import math

import numpy as np
from scipy.special import ndtri

from bayesfa.arrays import Floats, Ints
from bayesfa.kernels.jit import entry, kernel
from bayesfa.kernels.lanes import LANES, load, spread, total

_TAIL = 0.05
_DIRECT_LAGS = 300  # past this, a Fourier transform is the cheaper way to the autocovariances
_BLOCK_ENTRIES = 2**16
_FEW_VALUES = 2**19  # so few are quick to rank, and aren't screened
_BATCHES = 8  # in half a chain
_SUSPECTS, _MOST_SUSPECTS = 6, 60  # by each measure: always, and if they come near to failing

# The four series derived from each quantity.
_BULK, _LOW, _HIGH, _FOLDED = range(4)


def rhat_and_ess(draws: Floats) -> tuple[Floats, Floats, Floats]:
    """Return R-hat and the bulk and tail effective sample sizes of draws (chain, draw, quantity).

    R-hat is the larger of the bulk and folded versions; for one chain it compares the two halves. All three
    are NaN for a quantity that is constant or not finite, and with fewer than four draws in a chain.
    """
    n_chains, n_draws, n_quantities = draws.shape
    results = np.full((3, n_quantities), np.nan)
    if n_draws >= 4:
        size = 2 * n_chains * (n_draws // 2)
        # Tied draws share their mean rank, so ranks come in halves.
        scores = ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
        step = max(1, _BLOCK_ENTRIES // size)
        series = np.empty((step, 4, size))
        for first in range(0, n_quantities, step):
            results[:, first : first + step] = _diagnose(draws[:, :, first : first + step], scores, series)
    return results[0], results[1], results[2]


def suspects(draws: Floats, most_rhat: float, least_ess: float) -> Ints:
    """Return the quantities in draws (chain, draw, quantity) that may have the worst R-hat or ESS.

    Ranking is dear, so where there are many they are screened by how much their batch means, and those of their
    distances from the mean, differ between batches and between half chains.
    """
    n_chains, n_draws, n_quantities = draws.shape
    if draws.size <= _FEW_VALUES or n_draws < 2 * _BATCHES:
        return np.arange(n_quantities)
    centre, variances = draws.mean(axis=(0, 1), dtype=np.float64).astype(draws.dtype), np.zeros(n_quantities)
    means = np.empty((2, n_chains, 2 * _BATCHES, n_quantities), draws.dtype)
    for chain in range(n_chains):
        for batch, values in enumerate(np.array_split(draws[chain], 2 * _BATCHES)):
            offsets = values - centre
            variances += np.einsum("dq,dq->q", offsets, offsets) / (n_chains * n_draws)
            means[0, chain, batch] = offsets.mean(axis=0)
            means[1, chain, batch] = np.abs(offsets, out=offsets).mean(axis=0)
    spreads = np.maximum([variances, variances - means[1].mean(axis=(0, 1)) ** 2], 1e-300)
    halves = means.reshape(2, 2 * n_chains, _BATCHES, n_quantities)
    # Both are about one at the limit.
    by_rhat = halves.mean(axis=2).var(axis=1, ddof=1) / spreads / (most_rhat**2 - 1.0)
    by_ess = halves.var(axis=(1, 2), ddof=1) / spreads * least_ess / (2 * n_chains * _BATCHES)
    chosen = [
        np.argsort(-scores)[: np.clip(np.sum(scores > 0.7), _SUSPECTS, _MOST_SUSPECTS)]
        for scores in (*by_rhat, *by_ess)
    ]
    return np.unique(np.concatenate(chosen))


def _diagnose(draws: Floats, scores: Floats, series: Floats) -> Floats:
    n_chains, n_draws, n_quantities = draws.shape
    half, size = n_draws // 2, series.shape[2]
    # One row for each quantity: the half chains, then the middle draws that an odd length leaves over.
    values = np.empty((n_quantities, n_chains * n_draws))
    by_quantity = draws.transpose(2, 0, 1)
    halves = values[:, :size].reshape(n_quantities, 2, n_chains, half)
    halves[:, 0], halves[:, 1] = by_quantity[:, :, :half], by_quantity[:, :, -half:]
    values[:, size:] = by_quantity[:, :, half:-half].reshape(n_quantities, -1)
    lowest, highest = values.min(axis=1), values.max(axis=1)
    valid = np.isfinite(lowest) & np.isfinite(highest) & (lowest < highest)
    values[~valid] = 0.0

    _derive_series(
        values, values.argsort(axis=1), scores, np.empty((2, size)), np.empty(size, np.intp), series
    )
    chains = series[:n_quantities].reshape(4 * n_quantities, 2 * n_chains, half)
    means = chains.mean(axis=2)
    chains -= means[:, :, None]
    within = np.einsum("scd,scd->s", chains, chains) / size
    pooled = within + means.var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.sqrt(pooled / within * (half - 1) / half).reshape(n_quantities, 4)

    wanted = np.flatnonzero((pooled > 0) & (np.arange(len(chains)) % 4 != _FOLDED))
    times = np.ones(len(chains))
    _autocorrelation_times(chains, wanted, np.empty((0, 0)), within, pooled, times)
    if (slow := np.flatnonzero(np.isnan(times))).size:
        length = 1 << (2 * half - 1).bit_length()
        spectrum = np.fft.rfft(chains[slow], length)
        lagged = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), length) / size
        _autocorrelation_times(chains, slow, lagged, within, pooled, times)
    ess = (size / times).reshape(n_quantities, 4)

    results = (
        np.fmax(rhat[:, _BULK], rhat[:, _FOLDED]),
        ess[:, _BULK],
        np.minimum(ess[:, _LOW], ess[:, _HIGH]),
    )
    return np.where(valid, results, np.nan)


@kernel
def _normal_scores(ordered: Floats, places: Ints, scores: Floats, out: Floats) -> None:
    """Write the normal score of each sorted value's mean rank to its place."""
    first = 0
    while first < len(out):
        last = first
        while last + 1 < len(out) and ordered[last + 1] == ordered[first]:
            last += 1
        out[places[last]] = scores[first + last]
        for i in range(first, last):
            out[places[i]] = scores[first + last]
        first = last + 1


@entry
def _derive_series(
    values: Floats, order: Ints, scores: Floats, scratch: Floats, folded_places: Ints, series: Floats
) -> None:
    """Write each quantity's normal scores, tail indicators and folded normal scores. Overwrites `order`."""
    n_quantities, n_values = values.shape
    size = series.shape[2]
    ordered, distances = scratch[0], scratch[1]
    for q in range(n_quantities):
        row, places = values[q], order[q]
        low = row[places[int((n_values - 1) * _TAIL)]]
        high = row[places[int((n_values - 1) * (1 - _TAIL))]]
        for i in range(size):
            series[q, _LOW, i] = row[i] <= low
            series[q, _HIGH, i] = row[i] <= high
        kept = 0
        for i in range(n_values):
            if places[i] < size:
                places[kept], ordered[kept] = places[i], row[places[i]]
                kept += 1
        _normal_scores(ordered, places, scores, series[q, _BULK])

        # Walking in from both ends meets the distances from the median in decreasing order.
        median = (ordered[size // 2 - 1] + ordered[size // 2]) / 2
        left, right = 0, size - 1
        for i in range(size - 1, -1, -1):
            below, above = median - ordered[left], ordered[right] - median
            from_left = below > above
            distances[i] = below if from_left else above
            folded_places[i] = places[left if from_left else right]
            left += from_left
            right -= 1 - from_left
        _normal_scores(distances, folded_places, scores, series[q, _FOLDED])


@kernel
def _autocovariances(chains: Floats, s: int, lag: int) -> tuple[float, float, float, float]:
    """Return those at four lags from one on, which take hardly longer than one does."""
    _, n_chains, n_draws = chains.shape
    first = second = third = fourth = spread(0.0)
    for c in range(n_chains):
        for i in range(0, n_draws - lag, LANES):
            own = load(chains, (s, c, i))
            first += own * load(chains, (s, c, i + lag))
            second += own * load(chains, (s, c, i + lag + 1))
            third += own * load(chains, (s, c, i + lag + 2))
            fourth += own * load(chains, (s, c, i + lag + 3))
    share = 1.0 / (n_chains * n_draws)
    return share * total(first), share * total(second), share * total(third), share * total(fourth)


@entry
def _autocorrelation_times(
    chains: Floats, wanted: Ints, lagged: Floats, within: Floats, pooled: Floats, times: Floats
) -> None:
    """Sum the autocorrelations of the wanted centred series by Geyer's initial monotone sequence.

    `lagged` has their autocovariances. If it is empty they are computed as needed, and a series that needs
    too many gets NaN.
    """
    _, n_chains, n_draws = chains.shape
    for w in range(len(wanted)):
        s = wanted[w]
        offset = 1.0 - within[s] * n_draws / (n_draws - 1) / pooled[s]
        time, smallest, following = -1.0, math.inf, (0.0, 0.0)
        for lag in range(0, n_draws, 2):
            if len(lagged):
                even, odd = lagged[w, lag], lagged[w, lag + 1]
            elif lag % 4:
                even, odd = following
            elif lag < _DIRECT_LAGS:
                four = _autocovariances(chains, s, lag)
                (even, odd), following = four[:2], four[2:]
            else:
                time = math.nan
                break
            even = offset + even / pooled[s] if lag else 1.0
            pair = even + offset + odd / pooled[s]
            if pair <= 0 or lag + 4 >= n_draws:
                # Counting half of the last pair steadies the estimate for antithetic chains.
                if even > 0 or pair >= 0:
                    time += even
                break
            if pair < smallest:
                smallest = pair
            time += 2 * smallest
        floor = 1 / math.log10(n_chains * n_draws)
        times[s] = floor if time < floor else time
