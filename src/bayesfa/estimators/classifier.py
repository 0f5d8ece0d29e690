"""Prediction of a binary outcome from correlated predictors, through their factors."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr, ndtr
from sklearn.base import ClassifierMixin

from bayesfa.arrays import Floats
from bayesfa.data.categories import in_order
from bayesfa.data.roles import Columns, Missing, Roles
from bayesfa.data.source import is_dask
from bayesfa.data.survey import Survey
from bayesfa.data.table import Table
from bayesfa.estimators.effects import Measure
from bayesfa.estimators.settings import Limits, RotationChoice
from bayesfa.estimators.targeted import TargetedModel
from bayesfa.model import rows
from bayesfa.model.parameters import Parameters
from bayesfa.model.priors import NoisePrior, Prior
from bayesfa.posterior.posterior import flatten
from bayesfa.samplers.method import Method
from bayesfa.workflow.request import Request

_DRAWS = 500  # that a probability averages over
_BLOCK_ROWS = 4096


class FactorClassifier(ClassifierMixin, TargetedModel):  # type: ignore[misc]
    """Probit regression through a factor model of the predictors and the outcome together.

    The outcome is the positive class where a latent normal variable passes a threshold. It takes the
    parameters of `FactorRegression`, but `outcome_variance` is that variable's noise on the scale of the loadings'
    prior, and the folds are scored by the squared error of their probabilities. Coefficients are probits, and
    `effects` adds risk differences and odds ratios.

    Parameters
    ----------
    pos_label : optional
        The positive class, which coefficients and effects are for. By default it is the later of an ordered
        categorical's two, and otherwise the later when they are sorted.

    Examples
    --------
    >>> import bayesfa as bf
    >>> study = bf.datasets.make_factor_data(300, 7, 1, random_state=0).data
    >>> X, y = study[:, 1:], study[:, 0] > 0
    >>> fit = bf.FactorClassifier(2, cv=3, random_state=0).fit(X, y)
    >>> fit.predict_proba(X).shape
    (300, 2)
    """

    _most_draws = _DRAWS

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        pos_label: Any = None,
        outcome_variance: float | str = "average",
        cv: Any = 10,
        grid: Any = None,
        max_components: int | None = None,
        prior: Prior | str | None = None,
        noise_prior: NoisePrior | None = None,
        center: bool = True,
        scale: bool = True,
        identification: str | None = "align",
        rotation: RotationChoice = "auto",
        covariates: Columns = None,
        ordinal: Columns = "auto",
        lower_limits: Limits = None,
        upper_limits: Limits = None,
        log_transform: Columns = None,
        missing: Missing = None,
        keep_codes: bool = False,
        drop_uniform_rows: bool = False,
        survey: Survey | None = None,
        method: Method | str = "gibbs",
        chains: int = 4,
        warmup: int | None = None,
        draws: int | None = None,
        thin: int | None = None,
        solution: int = 1,
        n_jobs: int | None = None,
        random_state: Any = None,
        progress: bool | str = "auto",
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit rows of predictors and their classes. NaN is a missing cell, in either.

        `groups` goes to the splitter in `cv`, and `sample_weight` counts how often each row occurred.
        """
        if is_dask(X):
            raise ValueError("FactorClassifier needs rows in memory. Call `compute` on them first.")
        return self._fit_rows(X, y, groups, sample_weight)

    @property
    def classes_(self) -> Any:
        """The outcome's two values, sorted as scikit-learn needs them. Effects are for `pos_label`."""
        classes = in_order(self.fit_.schema.classes or [])
        return np.array(classes, dtype=object if any(isinstance(own, str) for own in classes) else None)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's posterior probabilities of the `classes_`. Missing predictors are integrated out."""
        positive, classes = self._positive_chances(X), self.fit_.schema.classes or []
        chances = np.column_stack([1.0 - positive, positive])
        return chances[:, [classes.index(one) for one in in_order(classes)]]

    def _positive_chances(self, X: Any) -> Floats:
        columns, draws = self._scaled_columns(self._encode(X)), flatten(self.fit_.equation.coefficients)
        draws = draws[:: -(-len(draws) // _DRAWS)]
        # The thinned draws give the spread, about the mean of them all.
        draws = draws - draws.mean(axis=0) + np.vstack(self.fit_.prediction_map)[:, 0]
        return np.concatenate([ndtr(block @ draws.T).mean(axis=1) for block in _blocks(columns)])

    def predict(self, X: Any) -> Any:
        """Return each row's more probable class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, over the rows whose class is known."""
        known, outcomes, weights = self._rows_with_outcome(X, y, sample_weight)
        return float(np.average((self._positive_chances(known) > 0.5) == outcomes, weights=weights))

    def _settings(self, streamed: bool = False) -> tuple[Request, Roles]:
        request, roles = super()._settings(streamed)
        if not roles.center:
            raise ValueError("A classifier needs center=True, as its threshold is an intercept.")
        return request, replace(roles, classifies=True)

    def _scaled_columns(self, table: Table) -> Floats:
        """Return columns whose product with the coefficients is the probit, given what is known of each row."""
        columns, added = self._columns(table)
        return np.asarray(columns / np.sqrt(1.0 + added + self._gap_variance(table))[:, None])

    def _average_outcome(self, table: Table) -> Measure:
        shares = np.ones(len(table)) if table.weights is None else table.weights
        blocks = list(zip(_blocks(self._scaled_columns(table)), _blocks(shares / shares.sum()), strict=True))
        return lambda draws: np.sum([ndtr(draws @ block.T) @ share for block, share in blocks], axis=0)[
            :, None
        ]

    def _probits(self, draws: Parameters, table: Table) -> Floats:
        mean, variance = rows.outcome_moments(draws, table, self._threads)
        return np.asarray((mean - draws.thresholds[:, -1:]) / np.sqrt(variance))

    def _log_likelihood(self, draws: Parameters, table: Table) -> Floats:
        return np.asarray(log_ndtr((2.0 * table.values[:, -1] - 1.0) * self._probits(draws, table)))

    def _replicates(self, draws: Parameters, table: Table, rng: Generator) -> Floats:
        probits = self._probits(draws, table)
        return np.asarray(rng.standard_normal(probits.shape) < probits, dtype=float)


def _blocks(columns: Floats) -> list[Floats]:
    return np.split(columns, np.arange(_BLOCK_ROWS, len(columns), _BLOCK_ROWS))
