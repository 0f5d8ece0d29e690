"""Factor analysis, and its sparse and equal-noise presets."""

from collections.abc import Iterable
from typing import Any, Self

from bayesfa.data.distributed import reduce_dask
from bayesfa.data.reduction import reduce_covariance, reduce_table
from bayesfa.data.roles import Columns, Missing
from bayesfa.data.source import is_dask
from bayesfa.data.streaming import reduce_chunks
from bayesfa.data.survey import Survey
from bayesfa.data.training import refuse_weights, training_rows
from bayesfa.estimators.base import FactorModel
from bayesfa.estimators.settings import Limits, Preset, RotationChoice
from bayesfa.model.priors import NMIG, NoisePrior, Prior
from bayesfa.samplers.method import Method
from bayesfa.workflow.request import Data
from bayesfa.workflow.size_limits import check_shape


class FactorAnalysis(FactorModel):
    """Bayesian exploratory factor analysis.

    Parameters
    ----------
    n_components : int or "auto"
        The number of factors. "auto" infers it, and may find none.
    max_components : int, optional
        A bound for that inference. By default it rises as the data need.
    prior : object from `bayesfa.model.priors` or its name, optional
        On the loadings. The default is "matrix-t", or "normal" for NUTS and ADVI.
    noise_prior : `priors.InverseGamma` or `priors.HalfNormal`, optional
        The default adapts to the data.
    center : bool
        False fixes the mean at zero.
    scale : bool
        Whether to standardize. False models and reports the data in their own units.
    identification : "align", "triangular" or None
        Align the draws after sampling, make the loadings lower triangular, or leave the draws unaligned.
    rotation : "auto", "oblimin", "geomin", "varimax", "promax", "bifactor", "principal", a target or None
        Applied to every draw. "auto" is oblimin, or none for a sparse, triangular or unaligned model. A target is a
        frame of variables by factors with NaN for a free loading, or a mapping from each factor to its items, whose
        other loadings aim at zero. It sets the factors' number, order and names.
    covariates : list of columns, optional
        Adjusted for: they enter every variable's mean. Columns are given by name or position.
    ordinal : list of columns, "all", "auto" or None
        Modelled as ordered categories. "auto" takes booleans, ordered categoricals, and whole numbers with at
        most seven levels; four for NUTS and ADVI, which refuse them.
    lower_limits, upper_limits : mapping, optional
        From a column to its detection limit, or to the name of a column of limits. A value at or beyond its
        limit is censored there.
    log_transform : list of columns or "all", optional
        Modelled on the log scale. Their limits stay in the original units.
    missing : list of codes, or mapping from a column to its codes, optional
        Values that stand for a missing cell, such as [-999]. They hold for new rows too.
    keep_codes : bool
        Whether values that look like such codes or like typing slips are real. By default they stop a fit.
    drop_uniform_rows : bool
        Whether to leave out the rows that give one answer to every rating item. The summary counts them either way.
    method : "gibbs", "nuts", "advi", or an object with their settings
    chains : int
    warmup, draws, thin : int, optional
        `draws` counts the kept draws of each chain. Without it the run goes on until it has converged.
    solution : 1 or 2
        Where a fit reports a rival solution, 2 with the same `random_state` gives that one.
    n_jobs : int, optional
        Threads; by default every core, or one inside a joblib worker. It has no effect on the draws.
    random_state : int or numpy generator, optional
    progress : bool or "auto"
        "auto" shows a bar on long work in a terminal or notebook.

    Examples
    --------
    >>> import bayesfa as bf
    >>> data = bf.datasets.make_sparse_study(500, random_state=0).data
    >>> fit = bf.FactorAnalysis(random_state=0).fit(data)
    >>> fit.loadings_.shape, fit.diagnostics_.converged
    ((12, 4), True)
    """

    _preset = Preset()

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit an array or frame of shape (rows, columns), in which NaN is a missing cell. `y` is ignored.

        `sample_weight` counts how often each row occurred. A Dask collection is reduced where it lives.
        """
        request, roles = self._settings(streamed=is_dask(X))
        if is_dask(X):
            refuse_weights(sample_weight)
            schema, (reduced,) = reduce_dask(X, None, roles)
            return self._fit_data(Data(schema, (reduced,), "chunks"), request)
        schema, table, _, strata, fingerprint = training_rows(X, None, roles, sample_weight, request.seed)
        check_shape(schema, request)
        kept = table if request.method.wants_rows or schema.gaps or schema.survey else None
        data = Data(
            schema,
            (reduce_table(table),),
            "rows",
            table=kept,
            strata=strata,
            weighted=sample_weight is not None,
            fingerprint=fingerprint,
        )
        del table  # which is several times the size of ordinal cells
        return self._fit_data(data, request, X)

    def fit_covariance(self, matrix: Any, n_samples: int, mean: Any = None) -> Self:
        """Fit a covariance or correlation matrix of `n_samples` rows. Scoring rows later needs their `mean`."""
        request, roles = self._settings()
        schema, reduced = reduce_covariance(matrix, n_samples, mean, roles)
        return self._fit_data(Data(schema, (reduced,), "covariance", mean is not None), request, matrix)

    def fit_chunks(self, chunks: Iterable[Any]) -> Self:
        """Fit data larger than memory, in one pass over frames or arrays with the same columns."""
        request, roles = self._settings(streamed=True)
        schema, (reduced,) = reduce_chunks(chunks, roles, outcome=False)
        return self._fit_data(Data(schema, (reduced,), "chunks"), request)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the rows' average log posterior predictive density."""
        return float(self.score_samples(X).mean())

    def to_model(self) -> str:
        """Return the standardized loadings of at least 0.3 in size, as text for `ConfirmatoryFactorAnalysis`.

        Comments name the variables and the factors that it leaves out. Test the model on other rows than these.
        """
        from bayesfa.workflow.estimates import Estimates
        from bayesfa.workflow.proposal import propose_model

        return propose_model(Estimates(self))


class SparseFactorAnalysis(FactorAnalysis):
    """Factor analysis whose loadings can be switched off, each with a probability.

    It takes the parameters of `FactorAnalysis`. The default prior is `NMIG(5, 2, 0.01)`, or `NMIG()` with
    `scale=False`, and the draws aren't rotated.

    Parameters
    ----------
    correlated : bool
        Whether a sparse prior's factors may correlate. If they do but may not, cross-loadings make up for it.

    Examples
    --------
    >>> import bayesfa as bf
    >>> data = bf.datasets.make_sparse_study(500, random_state=0).data
    >>> fit = bf.SparseFactorAnalysis(4, random_state=0).fit(data)
    >>> int((fit.inclusion_probabilities_ < 0.5).sum().sum())
    36
    """

    # NMIG's own slab is far wider than any standardized loading, which rewards factors for being collinear.
    _preset = Preset(prior="nmig", standard_prior=NMIG(5.0, 2.0, 0.01))

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        correlated: bool = True,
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


class ProbabilisticPCA(FactorAnalysis):
    """Factor analysis with one noise variance for all the variables.

    It takes the parameters of `FactorAnalysis`. By default the data keep their own units, the priors follow their
    overall scale, no column is ordinal, and the draws are turned to their principal axes.

    Examples
    --------
    >>> import bayesfa as bf
    >>> fit = bf.ProbabilisticPCA(2, random_state=0).fit(bf.datasets.make_notebook_data().data)
    >>> fit.components_.shape
    (2, 9)
    """

    _preset = Preset(rotation="principal", pooled=True)

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_components: int | None = None,
        prior: Prior | str | None = None,
        noise_prior: NoisePrior | None = None,
        center: bool = True,
        scale: bool = False,
        identification: str | None = "align",
        rotation: RotationChoice = "auto",
        covariates: Columns = None,
        ordinal: Columns = None,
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
