"""How far the saturated means and covariances of one or more groups lie from a confirmatory model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.moments import elements, regression
from bayesfa.model.confirmatory.table import MEAN
from bayesfa.posterior.confirmatory.optimum import Optimum
from bayesfa.posterior.fit_indices import Chance, predictive_p, sum_of_squares
from bayesfa.posterior.structure import Structure

_REPLICATE_VALUES, _MOST_REPLICATES = 4e4, 200


def covariance_structure(optimum: Optimum) -> Structure:
    """Return the structure of a model with free means, in units of the sample's standard deviations."""
    implied, which, (used, slopes) = optimum.models[0], elements(optimum.table), optimum.jacobian(0)
    sd = np.sqrt(regression(optimum.products[0], len(optimum.table.terms))[1].diagonal())
    shaping = which.kind != MEAN
    left, right, _ = implied.directions(which.take(shaping))
    penalty = np.bincount(optimum.members, optimum.precisions, optimum.coordinates.size)[used]
    moving = slopes[shaping].any(axis=0)
    return Structure(
        implied.covariance[: len(sd), : len(sd)] / np.outer(sd, sd),
        left / sd[:, None],
        right / sd[:, None],
        ties=slopes[shaping][:, moving],
        penalty=penalty[moving] / optimum.designs[0, 0, 0],
    )


@dataclass(frozen=True, eq=False)
class Misfit:
    """The likelihood-ratio statistic, and the indices that follow from it.

    `errors` are as in a `Solution`. Without them the rows are complete and normal, and the statistic is chi-square.
    """

    optimum: Optimum
    errors: Floats | None = None

    @cached_property
    def _saturated(self) -> tuple[Floats, Floats]:
        return regression(self.optimum.products, len(self.optimum.table.terms))

    @property
    def _counts(self) -> Floats:
        return self.optimum.designs[:, 0, 0]

    @cached_property
    def _moments(self) -> float:
        p = len(self.optimum.table.variables)
        ranks = np.linalg.matrix_rank(self.optimum.designs, rtol=1e-10, hermitian=True)
        return float(np.sum(p * (p + 1) / 2 + p * ranks))

    @cached_property
    def statistic(self) -> float:
        optimum, p = self.optimum, len(self.optimum.table.variables)
        fitted = sum(
            model.log_likelihood(own) for model, own in zip(optimum.models, optimum.products, strict=True)
        )
        return max(
            float(-self._counts @ (np.linalg.slogdet(self._saturated[1]).logabsdet + p) - 2.0 * fitted), 0.0
        )

    @cached_property
    def df(self) -> float:
        """The statistic's mean where the model holds. A parameter that a prior keeps small counts in part."""
        optimum = self.optimum
        held = 0.0
        if len(optimum.members):
            root = np.vstack(
                [optimum.root.times(np.eye(optimum.coordinates.size)), np.zeros(optimum.coordinates.size)]
            )
            spread = np.sqrt(optimum.precisions)[:, None] * (root[optimum.members] - root[optimum.centres])
            held = float(np.square(spread @ spread.T).sum())
        return round(self._moments - optimum.coordinates.size + held, 3)

    @cached_property
    def _residual(self) -> Floats:
        p = len(self.optimum.table.variables)
        implied = [
            np.hstack([model.coefficients[:p], model.covariance[:p, :p]]) for model in self.optimum.models
        ]
        return np.asarray(self._standardized((np.concatenate(self._saturated, axis=2) - implied)[None])[0])

    @property
    def _averaged(self) -> float:
        """How many moments of a group the SRMR is a mean over."""
        p, q = self._saturated[0].shape[1:]
        return float(p * (p + 1) / 2 + p * q * (not self.optimum.table.has_free_means))

    @property
    def sample_srmr(self) -> float:
        """The SRMR with its sampling error left in, as lavaan reports it."""
        return float(np.sqrt(self._residual @ self._residual / self._averaged))

    def indices(self, ci_prob: float) -> pd.DataFrame:
        """Return SRMR, RMSEA, CFI, TLI and PPP. With several groups RMSEA is scaled up as in lavaan."""
        counts, df, (p, q) = self._counts, self.df, self._saturated[0].shape[1:]
        remainders, fitted = self._replicates()
        if self.errors is None:
            chance, tangent = (Chance(own, 2.0 * own) for own in (df, self._moments - df))
        else:
            chance, tangent = (Chance.of(self._whitened(own)) for own in (remainders, fitted))
        table = pd.DataFrame(np.nan, ["SRMR", "RMSEA", "CFI", "TLI", "PPP"], ["estimate", "lower", "upper"])
        squares = sum_of_squares(self._residual, self._standardized(remainders), ci_prob)
        table.loc["SRMR"] = np.sqrt(squares / self._averaged)
        misfit = np.r_[
            max(self.statistic - chance.mean, 0.0), chance.interval(self.statistic, chance.scale, ci_prob)
        ]
        table.loc["RMSEA"] = np.sqrt(misfit * len(counts) / (df * counts.sum()))
        table.loc["PPP", "estimate"] = predictive_p(self.statistic, chance, tangent)
        # The baseline has only the variables' own means and variances.
        variances = regression(self.optimum.products, 1)[1].diagonal(axis1=1, axis2=2)[:, q - 1 :]
        baseline_df = self._moments - 2 * p * len(counts)
        baseline = counts @ (np.log(variances).sum(axis=1) - np.linalg.slogdet(self._saturated[1]).logabsdet)
        if (baseline := baseline - baseline_df * chance.mean / df) > 0.0:
            table.loc["CFI"] = np.clip(1.0 - misfit / baseline, 0.0, 1.0)[[0, 2, 1]]
            table.loc["TLI"] = (1.0 - misfit / df / (baseline / baseline_df))[[0, 2, 1]]
        return table

    def _replicates(self) -> tuple[Floats, Floats]:
        """Return the parts of each error that the model would leave and would fit.

        Each has the shape of the errors: a group's mean coefficients, and then its covariance.
        """
        optimum, which, q = self.optimum, elements(self.optimum.table), len(self.optimum.table.terms)
        errors = self._normal_errors() if self.errors is None else self.errors.astype(float)
        parts = [
            (*model.directions(which), *optimum.jacobian(group)) for group, model in enumerate(optimum.models)
        ]
        scores, fitted = np.zeros((optimum.coordinates.size, len(errors))), np.empty_like(errors)
        for group, (u, v, m, used, slopes) in enumerate(parts):
            precision, design = optimum.models[group].precision, optimum.designs[group]
            weights = np.vstack([design @ m, design[0, 0] * precision @ v])
            scores[used] += slopes.T @ np.sum(precision @ u * (errors[:, group] @ weights), axis=1).T
        steps = optimum.root.times(optimum.root.whiten(scores))
        for group, (u, v, m, used, slopes) in enumerate(parts):
            fitted[:, group] = (u * (slopes @ steps[used]).T[:, None, :]) @ np.vstack([m, v]).T
        fitted[..., q:] += fitted[..., q:].mT.copy()
        return errors - fitted, fitted

    def _normal_errors(self) -> Floats:
        (groups, p, q), roots = self._saturated[0].shape, np.linalg.cholesky(self._saturated[1])
        count = int(np.clip(_REPLICATE_VALUES / (groups * p * p), 24, _MOST_REPLICATES))
        shocks = np.random.default_rng(0).standard_normal((count, groups, p, q + p))
        means = shocks[..., :q] @ np.linalg.pinv(self._design_roots, 1e-5)
        covariances = (
            (shocks[..., q:] + shocks[..., q:].mT) @ roots.mT / np.sqrt(2.0 * self._counts)[:, None, None]
        )
        return np.asarray(roots @ np.concatenate([means, covariances], axis=3))

    @cached_property
    def _design_roots(self) -> Floats:
        values, vectors = np.linalg.eigh(self.optimum.designs)
        return np.asarray(vectors * np.sqrt(np.maximum(values, 0.0))[:, None, :])

    def _whitened(self, changes: Floats) -> Floats:
        """Return rows whose squared lengths are what small changes to the moments add to the statistic."""
        (p, q), models = self._saturated[0].shape[1:], self.optimum.models
        whiteners = np.linalg.inv(np.linalg.cholesky([model.covariance[:p, :p] for model in models]))
        covariances = changes[..., q:] @ whiteners.mT * np.sqrt(0.5 * self._counts)[:, None, None]
        both = whiteners @ np.concatenate([changes[..., :q] @ self._design_roots, covariances], axis=3)
        return np.asarray(both.reshape(len(changes), -1))

    def _standardized(self, changes: Floats) -> Floats:
        """Return rows of the changes in units of the standard deviations, with the groups weighted by their size."""
        (p, q), counts = self._saturated[0].shape[1:], self._counts[:, None, None]
        sd = np.sqrt(self._saturated[1].diagonal(axis1=1, axis2=2))[:, :, None]
        covariances = (changes[..., q:] * np.sqrt(counts) / sd / sd.mT)[..., *np.tril_indices(p)]
        means = changes[..., :q] @ self._design_roots / sd
        both = np.hstack([means.reshape(len(changes), -1), covariances.reshape(len(changes), -1)])
        return np.asarray(both / np.sqrt(counts.sum()))
