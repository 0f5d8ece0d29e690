"""Confirmatory factor analysis."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesfa.data.distributed import reduce_dask
from bayesfa.data.reduction import reduce_covariance, reduce_groups
from bayesfa.data.roles import Column, Columns, Missing, Roles
from bayesfa.data.source import as_source, is_dask
from bayesfa.data.streaming import peek_chunks, reduce_chunks
from bayesfa.data.training import refuse_weights, training_rows
from bayesfa.dialect import setting
from bayesfa.estimators.grouped import GroupedMethods
from bayesfa.estimators.settings import Limits, check_choice, resolve_run
from bayesfa.model.confirmatory.builder import SHAREABLE, Conventions
from bayesfa.model.confirmatory.shrinkage import cross_loading_prior, difference_prior
from bayesfa.model.confirmatory.syntax import model_text
from bayesfa.model.priors import Prior
from bayesfa.wording import check_probability
from bayesfa.workflow.confirmatory import results
from bayesfa.workflow.confirmatory.fitting import fit_confirmatory
from bayesfa.workflow.confirmatory.request import ConfirmatoryRequest
from bayesfa.workflow.request import Data


class ConfirmatoryFactorAnalysis(GroupedMethods):
    """Bayesian confirmatory factor analysis, of one group or several.

    Parameters
    ----------
    model : str or mapping, optional
        Text in lavaan's syntax, or a mapping from each factor to its items. None is one factor on every column.
        Columns that the model doesn't name are ignored.
    cross_loadings : float, "learned", "sparse", `priors.SSVS` or `priors.NMIG`, optional
        A prior for every loading that the model leaves out, in standard units: normal with this standard
        deviation, normal with one that is learned, or sparse, which gives `inclusion_probabilities_`.
    orthogonal : bool
        Whether factors are uncorrelated unless the model says otherwise.
    std_lv : bool
        Whether each factor's (residual) variance is fixed at one, in place of its first loading.
    groups : column, optional
        Divides the rows into groups, each with parameters of its own. They come in a categorical's order, or
        else sorted.
    equal : list of "loadings", "intercepts" and "residuals"
        What the groups share. If they share anything, they also share the thresholds of ordinal items.
    free : list of str
        Exceptions to `equal`, such as "x3~1" or "visual=~x2". A marker is then fixed in the first group alone.
    tolerance : float or "sparse", optional
        Makes those equalities approximate: the prior standard deviation of a standardized difference between two
        groups. Under "sparse" most differences are all but zero, and a few may be large.
    covariates : list of columns, optional
        They enter every item's mean. Those that the model names enter only where it says.
    ordinal, lower_limits, upper_limits, log_transform, missing, keep_codes, drop_uniform_rows
        As in `FactorAnalysis`.
    chains, warmup, draws, thin, n_jobs, random_state, progress
        Likewise.

    Examples
    --------
    >>> import bayesfa as bf
    >>> data = bf.datasets.make_factor_data(300, 6, 1, random_state=0).data
    >>> fit = bf.ConfirmatoryFactorAnalysis({"f": range(6)}, random_state=0).fit(data)
    >>> fit.loadings_.shape, fit.diagnostics_.converged
    ((6, 1), True)
    """

    groups: Column | None

    def __init__(
        self,
        model: str | Mapping[str, Sequence[Column]] | None = None,
        *,
        cross_loadings: float | str | Prior | None = None,
        orthogonal: bool = False,
        std_lv: bool = False,
        groups: Column | None = None,
        equal: str | Iterable[str] = (),
        free: str | Iterable[str] = (),
        tolerance: float | str | None = None,
        covariates: Columns = None,
        ordinal: Columns = "auto",
        lower_limits: Limits = None,
        upper_limits: Limits = None,
        log_transform: Columns = None,
        missing: Missing = None,
        keep_codes: bool = False,
        drop_uniform_rows: bool = False,
        chains: int = 4,
        warmup: int | None = None,
        draws: int | None = None,
        thin: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        progress: bool | str = "auto",
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit an array or frame of shape (rows, columns), in which NaN is a missing cell. `y` is ignored.

        `sample_weight` counts how often each row occurred. A Dask collection is reduced where it lives.
        """
        if is_dask(X):
            refuse_weights(sample_weight)
            request, roles = self._request(
                X._meta_nonempty if hasattr(X, "columns") else np.zeros((1, X.shape[-1]))
            )
            schema, groups = reduce_dask(X, None, roles)
            return self._confirm(Data(schema, tuple(groups), "chunks"), request)
        request, roles = self._request(X)
        schema, table, _, _, fingerprint = training_rows(X, None, roles, sample_weight, request.seed)
        kept, weighted = table if schema.gaps else None, sample_weight is not None
        data = Data(
            schema,
            tuple(reduce_groups(table)),
            "rows",
            True,
            kept,
            weighted=weighted,
            fingerprint=fingerprint,
        )
        return self._confirm(data, request, X)

    def fit_covariance(self, matrix: Any, n_samples: int, mean: Any = None) -> Self:
        """Fit a covariance or correlation matrix of `n_samples` rows. Scoring rows later needs their `mean`."""
        if self.groups is not None:
            raise ValueError("One covariance matrix is not enough for groups. Fit the rows instead.")
        request, roles = self._request(matrix)
        schema, reduced = reduce_covariance(matrix, n_samples, mean, roles)
        return self._confirm(Data(schema, (reduced,), "covariance", mean is not None), request, matrix)

    def fit_chunks(self, chunks: Iterable[Any]) -> Self:
        """Fit data larger than memory, in one pass over frames or arrays with the same columns."""
        first, chunks = peek_chunks(chunks)
        request, roles = self._request(first)
        schema, groups = reduce_chunks(chunks, roles, outcome=False)
        return self._confirm(Data(schema, tuple(groups), "chunks"), request)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the rows' average log posterior predictive density."""
        return float(self.score_samples(X).mean())

    def parameters(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return every parameter, on lavaan's scale and in the data's units, with an equal-tailed interval.

        `standardized` is the posterior mean with every item, factor and covariate at unit variance.
        """
        return results.parameters(self.fit_, check_probability(ci_prob))

    def suggestions(self) -> pd.DataFrame:
        """Return the parameters that the model leaves out, most wanted first.

        `standardized` is the value expected if one alone were freed, and `mi` the expected fall in chi-square
        (its modification index). With latent cells `mi` counts them as observed, so it only ranks.
        """
        return results.suggestions(self.fit_)

    def _own_indices(self, ci_prob: float) -> pd.DataFrame:
        return results.fit_indices(self.fit_, ci_prob)

    @property
    def factor_means_(self) -> pd.DataFrame:
        """Groups by factors: each mean less the first group's, on lavaan's scale."""
        fit = self.fit_
        if fit.schema.grouping is None or fit.solution is None or not fit.solution.spec.table.compares_means:
            raise AttributeError(
                'factor_means_ needs groups that share intercepts: equal=["loadings", "intercepts"].'
            )
        groups = pd.Index(fit.schema.grouping.labels, name="group")
        return pd.DataFrame(results.factor_means(fit).mean(axis=0), groups, self._factors)

    def _request(self, rows: Any) -> tuple[ConfirmatoryRequest, Roles]:
        given = self.get_params(deep=False)
        equal = tuple(check_choice("equal", word, SHAREABLE) for word in _words("equal", given["equal"]))
        free, tolerance = _words("free", given["free"]), given["tolerance"]
        if given["groups"] is None and equal:
            raise ValueError(f"{setting('equal')} says what groups share, so it needs {setting('groups')}.")
        if not equal and (free or tolerance is not None):
            raise ValueError(
                f"{setting('free' if free else 'tolerance')} loosens what {setting('equal')} says, which is nothing."
            )
        orthogonal, std_lv = (
            check_choice(name, given[name], (True, False)) for name in ("orthogonal", "std_lv")
        )
        request = ConfirmatoryRequest(
            None if given["model"] is None else model_text(given["model"]),
            Conventions(
                orthogonal, std_lv, given["cross_loadings"] is not None, equal, free, tolerance is not None
            ),
            cross_loading_prior(given["cross_loadings"]),
            difference_prior(tolerance),
            *resolve_run(given),
        )
        roles = Roles(
            **{name: given[name] for name in Roles.__dataclass_fields__ if name in given},
            detected_levels=7,
            drops_derived=False,
        )
        return request.read_columns(roles, as_source(rows).columns)

    def _confirm(self, data: Data, request: ConfirmatoryRequest, frame: Any = None) -> Self:
        return self._adopt_labelled(fit_confirmatory(data, request), frame)


def _words(name: str, given: Any) -> tuple[str, ...]:
    words = [given] if isinstance(given, str) else [] if given is None else given
    if not isinstance(words, Iterable) or not all(isinstance(word, str) for word in words):
        raise ValueError(f"{name} must be a list of strings, not {given!r}.")
    return tuple(words)
