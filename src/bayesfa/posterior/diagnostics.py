"""Whether the draws have converged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning as ConvergenceWarning

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.dialect import setting
from bayesfa.kernels.threads import map_threads
from bayesfa.posterior.blocks import map_blocks
from bayesfa.posterior.convergence import rhat_and_ess, suspects
from bayesfa.posterior.posterior import Posterior, flatten

MAX_RHAT, MIN_ESS = 1.01, 400.0

_PAIRS = 40
_LISTED = 5
_LONG_ENOUGH = 400  # draws a chain, to tell separate modes from a short run


@dataclass(frozen=True)
class Diagnostics:
    """The outcome of the convergence checks.

    Attributes
    ----------
    converged : bool
        Whether every R-hat is at most 1.01 and every effective sample size at least 400, the method's own
        checks passed, and no rival solution was left out.
    max_rhat, min_ess : float
        Rank-normalized split R-hat, and the lesser of the bulk and tail effective sample sizes.
    worst_rhat, worst_ess : str
        The quantities that those belong to.
    worst : DataFrame
        The few worst quantities by either measure.
    n_quantities : int
        How many were checked.
    several_modes : bool
        Whether chains settled on different solutions that fit about as well.
    message : str
        All this in plain words, with advice if the checks failed.
    """

    max_rhat: float
    min_ess: float
    n_quantities: int
    several_modes: bool
    listed: list[tuple[str, float, float, float]] = field(repr=False)
    failures: list[str] = field(repr=False)
    rival_odds: float | None = field(default=None, repr=False)
    cause: str = field(default="", repr=False)  # what keeps the chains from mixing, where that is known
    subject: str = field(default="fit", repr=False)  # "coefficients", if the checks were of those alone

    @property
    def mixed(self) -> bool:
        """Whether the draws describe the mode that they are in."""
        return self.max_rhat <= MAX_RHAT and self.min_ess >= MIN_ESS and not self.failures

    @property
    def converged(self) -> bool:
        return self.mixed and self.rival_odds is None

    def with_rival(self, odds: float | None) -> "Diagnostics":
        """Add that warm-up left out a rival mode, with these odds against the one that was sampled."""
        return self if odds is None else replace(self, several_modes=True, rival_odds=odds)

    @property
    def shortfall(self) -> float:
        """Roughly how many times longer the run would need to be."""
        return max((self.max_rhat - 1.0) / (MAX_RHAT - 1.0), MIN_ESS / self.min_ess)

    @property
    def worst(self) -> pd.DataFrame:
        return pd.DataFrame(self.listed, columns=["quantity", "rhat", "ess_bulk", "ess_tail"]).set_index(
            "quantity"
        )

    @property
    def worst_rhat(self) -> str:
        return max(self.listed, key=lambda row: row[1], default=[""])[0]

    @property
    def worst_ess(self) -> str:
        return min(self.listed, key=lambda row: min(row[2:]), default=[""])[0]

    @property
    def _odds(self) -> str:
        return "" if self.rival_odds is None else f" (roughly {self.rival_odds:.1g} times as probable)"

    @property
    def message(self) -> str:
        if self.failures:
            return " ".join(self.failures)
        if not self.listed:
            return f"There are too few draws to check convergence. Leave {setting('draws')} unset, or ask for more."
        if self.mixed:
            figures = f"R-hat is at most {self.max_rhat:.3f} and ESS at least {self.min_ess:,.0f}."
            if not self.several_modes:
                return f"The {self.subject} converged: {figures}"
            return (
                f"The posterior has several modes: another solution fits about as well as this one{self._odds}. "
                f"Warm-up brought all chains to this one, within which {figures} The intervals leave the other out. "
                f"To see it, fit again with the same {setting('random_state')} and the other "
                f"{setting('solution')}, 1 or 2; or try another number of factors."
            )
        figures = (
            f"R-hat is {self.max_rhat:.3f} for {self.worst_rhat} (wanted: at most {MAX_RHAT}) and ESS is "
            f"{self.min_ess:,.0f} for {self.worst_ess} (wanted: at least {MIN_ESS:.0f})."
        )
        if self.cause:
            return f"The fit has not converged. {figures} {self.cause}"
        if self.several_modes:
            return (
                f"The posterior has several modes: the chains settled on different solutions that fit about equally "
                f"well, so averages over them may describe none. {figures} A longer run is unlikely to help. Try "
                "another number of factors, or drop nearly duplicate variables."
            )
        return (
            f"The fit has not converged. {figures} Run for longer: leave {setting('draws')} unset, or set "
            f"{setting('draws')} and {setting('thin')} higher. If that fails, the data may not support this many "
            "factors."
        )


@dataclass(frozen=True)
class Watched:
    """Draws (chain, draw, quantity), and how to name a quantity from its position."""

    draws: Floats
    name: Callable[[int], str]


def watch(label: str, draws: Floats, *axes: Sequence[str]) -> Watched:
    """Watch the entries of an array with one or two labelled axes."""

    def name(position: int) -> str:
        places = np.unravel_index(position, draws.shape[2:])
        return f"{label}[{', '.join(axis[int(place)] for axis, place in zip(axes, places, strict=True))}]"

    return Watched(draws.reshape(*draws.shape[:2], -1), name)


def watch_posterior(
    posterior: Posterior, variables: list[str], factors: list[str], cuts: list[str], oriented: bool
) -> list[Watched]:
    """Return what every fit checks. Alignment can flatter R-hat, so covariances that it can't touch are in it."""
    watched = [watch("uniquenesses", posterior.uniquenesses, variables)]
    if cuts:
        watched.append(watch("thresholds", posterior.thresholds, cuts))
    if posterior.n_factors and oriented:
        watched.append(watch("loadings", posterior.loadings, variables, factors))
    if posterior.correlations is not None and posterior.n_factors > 1 and oriented:
        a, b = np.triu_indices(posterior.n_factors, 1)
        pairs = [f"{factors[i]}, {factors[j]}" for i, j in zip(a, b, strict=True)]
        watched.append(watch("factor_correlations", posterior.correlations[:, :, a, b], pairs))
    if posterior.n_factors:
        watched.append(_watch_covariances(posterior, variables))
    return watched


def _watch_covariances(posterior: Posterior, variables: list[str]) -> Watched:
    firsts = np.linspace(0, len(variables) - 1, min(len(variables), _PAIRS)).astype(np.intp)
    # Neighbours often measure one thing, and so have the largest covariances; distant pairs check the rest.
    seconds = (firsts + np.where(np.arange(len(firsts)) % 2, 1, max(len(variables) // 2, 1))) % len(variables)
    loadings = flatten(posterior.loadings)

    def covariances(block: slice) -> Floats:
        structure = loadings[block].take(firsts, axis=1)
        if posterior.correlations is not None:
            structure = structure @ flatten(posterior.correlations)[block]
        return np.asarray(np.einsum("djh,djh->dj", structure, loadings[block].take(seconds, axis=1)))

    draws = np.concatenate(map_blocks(covariances, loadings)).reshape(*posterior.loadings.shape[:2], -1)
    return Watched(draws, lambda i: f"covariance[{variables[firsts[i]]}, {variables[seconds[i]]}]")


def diagnose(
    watched: list[Watched], failures: list[str], n_threads: int = 1
) -> tuple[Diagnostics, Bools | None]:
    """Check the watched quantities. Those that never vary, such as structural zeros, are passed over.

    Also returns, if the chains seem to sit in two modes, which are in one of them.
    """
    picks = map_threads(lambda group: suspects(group.draws, MAX_RHAT, MIN_ESS), watched, n_threads)
    pairs = list(zip(watched, picks, strict=True))
    draws = np.concatenate([group.draws.take(own, axis=2) for group, own in pairs], axis=2)
    parts = map_threads(rhat_and_ess, np.array_split(draws, n_threads, axis=2), n_threads)
    rhat, bulk, tail = np.concatenate([np.array(part) for part in parts], axis=1)
    ess, checked = np.fmin(bulk, tail), np.flatnonzero(~np.isnan(rhat))
    if not len(checked):
        return Diagnostics(np.nan, np.nan, 0, False, [], list(failures)), None
    by_rhat = checked[np.argsort(-rhat[checked])[:_LISTED]]
    worst = dict.fromkeys([*by_rhat, *checked[np.argsort(ess[checked])[:_LISTED]]])
    names = [partial(group.name, position) for group, own in pairs for position in own]
    listed = [(names[i](), float(rhat[i]), float(bulk[i]), float(tail[i])) for i in worst]
    apart = _settled_apart(draws[:, :, by_rhat[:1]], rhat[by_rhat[0]])
    count = sum(group.draws.shape[2] for group in watched) - int(np.isnan(rhat).sum())
    extremes = float(rhat[checked].max()), float(ess[checked].min())
    return Diagnostics(*extremes, count, apart is not None, listed, list(failures)), apart


def within_components(watched: Watched, component: Ints | None) -> Watched:
    """Standardize the draws within each component (chain, draw) of any mixture.

    The shares of these are fixed, so only what is left is error.
    """
    if component is None:
        return watched
    result = np.empty_like(watched.draws)
    for value in np.unique(component):
        own = watched.draws[component == value]
        own -= own.mean(axis=0)
        result[component == value] = own / np.maximum(own.std(axis=0), 1e-30)
    return replace(watched, draws=result)


def _settled_apart(draws: Floats, rhat: float) -> Bools | None:
    """If the chains disagree about a quantity although most of them have mixed, split them at the widest gap."""
    if rhat < 1.05 or len(draws) < 2 or draws.shape[1] < _LONG_ENOUGH:
        return None
    if np.median(np.nan_to_num(rhat_and_ess(draws.T)[1], nan=np.inf)) <= 100.0:
        return None
    centres = np.median(draws[:, :, 0], axis=1)
    ordered = np.sort(centres)
    return np.asarray(centres > ordered[np.diff(ordered).argmax()])
