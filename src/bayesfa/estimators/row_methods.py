"""What a fitted estimator does with rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from sklearn.base import TransformerMixin
from sklearn.utils import check_array

from bayesfa.arrays import Floats
from bayesfa.data.distributed import map_rows
from bayesfa.data.inclusion import counted_rows, fingerprint, take_rows
from bayesfa.data.reduction import reduce_table
from bayesfa.data.roles import Column, find_column
from bayesfa.data.source import Source, is_dask
from bayesfa.data.table import Table
from bayesfa.estimators.results import Results
from bayesfa.estimators.settings import check_choice, check_count, seed_from
from bayesfa.kernels.threads import thread_count
from bayesfa.model import rows
from bayesfa.model.parameters import Parameters
from bayesfa.posterior.importance import Pointwise
from bayesfa.wording import check_probability
from bayesfa.workflow import assessment, held_out
from bayesfa.workflow.leave_one_out import as_elpd_data, leave_one_out
from bayesfa.workflow.record import signature

_MOST_VALUES = 5e8  # in an array with a value for every draw and row: 4 GB
_LOO_VALUES = 4e7
_LOO_DRAWS = 400  # at the least


class RowMethods(Results, TransformerMixin):  # type: ignore[misc]
    """Scores, densities and imputations. Missing, ordinal and censored cells are handled as in the fit."""

    n_jobs: int | None

    def transform(self, X: Any, return_std: bool = False) -> Any:
        """Return each row's posterior mean scores, of shape (rows, factors). A Dask collection stays lazy.

        With `return_std`, their posterior standard deviations come second.
        """
        results = [
            map_rows(compute, X, self.fit_.factors) if is_dask(X) else compute(X)
            for compute in (self._scores, self._score_deviations)[: 2 if return_std else 1]
        ]
        return tuple(results) if return_std else results[0]

    def fit_indices(self, X: Any = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return SRMR, RMSEA, CFI and TLI with intervals, the posterior predictive p, and some further statistics.

        The first four estimate the population's misfit. Given new rows, they say how well the correlations that were
        fitted hold in those. If an index can't be computed, a column "note" says why.
        """
        check_probability(ci_prob)
        schema, digest = self.fit_.schema, self.fit_.record.fingerprint
        if X is None or (digest is not None and digest == fingerprint(schema, schema.read(X))):
            return self._own_indices(ci_prob)
        if self._is_training(table := schema.encode(*self._counted(X, None))):
            return self._own_indices(ci_prob)
        return held_out.fit_indices(self.fit_, table, ci_prob)

    def _counted(self, X: Any, y: Any) -> tuple[Source, Any]:
        """Return the rows and the outcomes, less those that the fit would have left out."""
        source = self.fit_.schema.read(X)
        return take_rows(source, y, counted_rows(self.fit_.schema, source))

    def _is_training(self, table: Table) -> bool:
        record = self.fit_.record
        return record.source != "covariance" and np.allclose(
            signature(reduce_table(table)), record.signature, rtol=1e-8, atol=0.0
        )

    def _own_indices(self, ci_prob: float) -> pd.DataFrame:
        return assessment.fit_indices(self.fit_, ci_prob)

    def _score_deviations(self, X: Any) -> Floats:
        return rows.score_deviations(self.fit_.row_parameters, self._encode(X), self._threads)

    def _scores(self, X: Any) -> Floats:
        if self.fit_.posterior.others or self.fit_.posterior.score_placing is not None:
            return self._latent_scores(self._encode(X))
        return self._average(X, self.fit_.score_map, self._latent_scores)

    def _latent_scores(self, table: Table) -> Floats:
        return rows.score_means(self.fit_.row_parameters, table, self._threads)

    def _average(self, X: Any, linear: tuple[Floats, Floats], general: Any) -> Floats:
        """Apply a result that is `linear` in complete continuous rows, and given by `general` for the others."""
        (weights, offsets), schema = linear, self.fit_.schema
        self._require_mean()
        values = schema.plain_values(X)
        if values is not None and weights.size:
            with np.errstate(invalid="ignore"):  # a bad cell shows in the result, and is then looked for
                result = values @ weights
                if schema.center:
                    result += offsets[0]
                if np.isfinite(result.sum()):
                    return result
        table = schema.encode(X)
        fitted = np.flatnonzero(self.fit_.features.fitted)
        result = table.values[:, fitted] @ weights[fitted] + table.design @ offsets
        others = np.asarray(np.isnan(table.values[:, fitted]).any(axis=1) | table.levels.any())
        if table.side is not None:
            others |= table.side.any(axis=1)
        if others.any() and weights.size:
            result[others] = general(table.take(others))
        return result

    def transform_draws(self, X: Any, kind: str = "posterior", random_state: Any = None) -> Floats:
        """Return a draw of each row's scores for every posterior draw, of shape (chain, draw, row, factor).

        `kind="bartlett"` leaves out the scores' prior, so that they are not shrunk towards zero.
        """
        check_choice("kind", kind, ("posterior", "bartlett"))
        posterior, table, rng = self.fit_.posterior, self._encode(X), self._generator(random_state)
        shape = (*posterior.loadings.shape[:2], len(table), posterior.n_factors)
        if np.prod(shape, dtype=float) > _MOST_VALUES:
            size = 8e-9 * np.prod(shape, dtype=float)
            raise ValueError(
                f"The draws for {len(table):,} rows would take {size:,.0f} GB. Pass fewer at a time."
            )
        blocks = [rows.score_draws(block, table, rng, kind, self._threads) for block in posterior.blocks()]
        return (blocks[0] if len(blocks) == 1 else np.concatenate(blocks)).reshape(shape)

    def inverse_transform(self, X: Any) -> Floats:
        """Return the variables' typical values for rows with these scores, and at the average of any covariates.

        A logged variable comes back in its own units; an ordinal one stays on its latent scale.
        """
        self._require_mean()
        scores = check_array(X, ensure_min_features=0)
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {scores.shape[1]} columns of scores, but there are {self.n_components_} factors."
            )
        values, logged = scores @ self.fit_.reconstruction + self.mean_, self._logged[: len(self._variables)]
        values[:, logged] = np.exp(values[:, logged])
        return np.asarray(values)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the factors' names."""
        schema = self.fit_.schema
        if input_features is not None:
            if schema.named and list(input_features) != schema.columns:
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != len(schema.columns):
                raise ValueError(f"input_features should have length equal to {len(schema.columns)}.")
        return np.array(self.fit_.factors, dtype=object)

    def score_samples(self, X: Any) -> Floats:
        """Return the log posterior predictive density of each row's observed cells, given its covariates."""
        table = self._encode(X)
        return rows.log_predictive(self.fit_.row_parameters, table, self._threads) - self._log_stretch(table)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draw new rows from the posterior predictive, at the average of any covariates and with no censoring.

        They come as a frame if the fit was given one, and otherwise as an array.
        """
        fit, count = self.fit_, check_count("n_samples", n_samples, 1) or 1
        design = np.tile(fit.record.design_mean, (count, 1))
        rng = self._generator(random_state)
        frame = fit.schema.decode(rows.simulate(fit.posterior.spaced(1000), design, fit.schema.levels, rng))
        return frame if fit.schema.named else frame.to_numpy(dtype=float)

    def impute(
        self, X: Any, y: Any = None, n_imputations: int | None = None, random_state: Any = None
    ) -> Any:
        """Return a copy of X with posterior means in its missing cells, or a list of randomly completed copies.

        In a regression, `y` informs the imputations. Censored cells are left as they are.
        """
        fit, table = self.fit_, self._encode(X, y)
        count = check_count("n_imputations", n_imputations, 1, None)
        if count is None:
            return fit.schema.fill(X, rows.cell_means(fit.row_parameters, table, self._logged, self._threads))
        rng, total = self._generator(random_state), fit.posterior.n_draws
        draws = fit.posterior.parameters(rng.choice(total, count, replace=count > total))
        return [fit.schema.fill(X, values) for values in rows.cell_draws(draws, table, rng, self._threads)]

    def loo(self, X: Any, y: Any = None) -> Any:
        """Return the PSIS leave-one-out estimate of the training rows' log predictive density, as ArviZ does."""
        return as_elpd_data(self._leave_one_out(X, y))

    def _leave_one_out(self, X: Any, y: Any) -> Pointwise:
        logs = self._training_likelihood(X, y, 2000)
        return leave_one_out(
            logs, float(np.fmin(self.fit_.diagnostics.min_ess / len(logs), 1.0)), self._threads
        )

    def _training_likelihood(self, X: Any, y: Any, most_draws: int) -> Floats:
        """Return the log likelihoods (draw, row) that leave-one-out starts from."""
        fit, table = self.fit_, self._encode(*self._counted(X, y))
        if fit.schema.survey or fit.schema.gaps:
            raise ValueError(
                "loo needs independent rows with all their covariates. Use `score` on held-out rows."
            )
        if not self._is_training(table):
            repeats = ", each repeated as often as its weight says" if fit.record.weighted else ""
            raise ValueError(
                f"loo needs the very rows that the model was fitted to{repeats}. For other rows use `score`."
            )
        table = self._scored_rows(table)
        if _LOO_DRAWS * len(table) > _MOST_VALUES:
            raise ValueError(
                f"loo is limited to {_MOST_VALUES / _LOO_DRAWS:,.0f} rows. Use `score` on held-out rows."
            )
        # The more rows there are, the less any one of them moves the posterior, and the fewer draws it needs.
        budget = 0.25 * _LOO_VALUES / table.row_cost
        draws = fit.posterior.spaced(int(np.clip(budget / len(table), _LOO_DRAWS, most_draws)))
        return self._log_likelihood(draws, table)

    def to_arviz(
        self, X: Any, y: Any = None, random_state: Any = None, *, feature: Column | None = None
    ) -> Any:
        """Return `idata_` with these rows' `log_likelihood`, `posterior_predictive` and `observed_data`.

        Each holds one variable, "rows", as the model sees it: logged where it is, with an ordinal cell as its level's
        position, and with no censoring in the replicates. In a regression it is the outcome, given the predictors.
        Where all of it is ordinal it has whole numbers, as a rootogram needs, and a missing cell is -1 in the
        replicates too. Rows with nothing to score are left out. For many rows the draws are thinned.

        ArviZ's `loo_pit` and rootogram take one value for each row, which a regression has. For a factor analysis,
        name a `feature`: the rows that have that variable are kept, with its values alone.
        """
        import xarray as xr

        posterior, rng = self.fit_.posterior, self._generator(random_state)
        table, shown = self._scored_rows(self._encode(*self._counted(X, y))), self._shown_variables(feature)
        if feature is not None:
            table = table.take(~np.isnan(table.values[:, shown]))
        chains, count = posterior.loadings.shape[:2]
        size = table.values[0].size if self.fit_.schema.outcome is None else 1
        if _LOO_DRAWS * len(table) * size > _MOST_VALUES:
            raise ValueError(
                f"to_arviz is limited to {_MOST_VALUES / _LOO_DRAWS / size:,.0f} such rows. Pass fewer."
            )
        kept = np.arange(
            0, count, max(int(posterior.n_draws / max(_LOO_VALUES / (len(table) * size), _LOO_DRAWS)), 1)
        )
        draws = posterior.parameters((count * np.arange(chains)[:, None] + kept).ravel())
        observed, replicates = table.values[:, shown], self._replicates(draws, table, rng)
        if feature is not None:
            replicates = replicates[..., shown]
        if table.levels[shown].all():
            observed, replicates = (
                np.where(np.isnan(observed), -1, values).astype(int) for values in (observed, replicates)
            )
        tree, axes = self.idata_.isel(draw=kept), ("row", "feature")[: observed.ndim]
        labels = {axis: tree["posterior"][axis] for axis in ("chain", "draw", *axes[1:])}
        for group, values in {
            "log_likelihood": self._log_likelihood(draws, table),
            "posterior_predictive": replicates,
        }.items():
            own = ("chain", "draw", *axes)[: values.ndim + 1]
            values = values.reshape(chains, len(kept), *values.shape[1:])
            tree[group] = xr.Dataset(
                {"rows": (own, values)}, {axis: labels[axis] for axis in own if axis in labels}
            )
        tree["observed_data"] = xr.Dataset(
            {"rows": (axes, observed)}, {axis: labels[axis] for axis in axes[1:]}
        )
        return tree

    def _shown_variables(self, feature: Column | None) -> int | slice:
        """Return the place of the outcome or of the `feature`, or else of all the variables."""
        schema = self.fit_.schema
        if feature is None:
            return slice(None) if schema.outcome is None else -1
        if schema.outcome is not None:
            raise ValueError("A regression's rows are those of its outcome, so leave out `feature`.")
        return find_column(feature, {name: place for place, name in enumerate(schema.variables)}, "feature")

    def _scored_rows(self, table: Table) -> Table:
        return table.take(~np.asarray(np.isnan(table.values[:, self.fit_.posterior.fitted]).all(axis=1)))

    def _log_likelihood(self, draws: Parameters, table: Table) -> Floats:
        logs = rows.log_likelihood(draws, table, self._threads)
        logs -= self._log_stretch(table)
        return logs

    def _replicates(self, draws: Parameters, table: Table, rng: Generator) -> Floats:
        """Return replicates (draw, ...) of the rows, or of their outcomes, with the same covariates."""
        blank = replace(table, values=np.full(table.values.shape, np.nan), side=None)
        return rows.cell_draws(draws, blank, rng, self._threads)

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    @property
    def _logged(self) -> Any:
        schema = self.fit_.schema
        return np.isin([*schema.positions, -1][: len(schema.levels)], schema.log_positions)

    def _log_stretch(self, table: Table) -> Floats:
        """Return each row's log Jacobian from the log scale back to the data's units."""
        logged = self._logged & self.fit_.posterior.fitted
        exact = True if table.side is None else table.side[:, logged] == 0
        return np.asarray(np.nansum(table.values[:, logged] * exact, axis=1))

    def _encode(self, X: Any, y: Any = None) -> Table:
        self._require_mean()
        return self.fit_.schema.encode(X, y)

    def _require_mean(self) -> None:
        if not self.fit_.record.has_mean:
            raise ValueError(
                "This model was fitted to a covariance matrix without a mean, so it can't place raw rows. "
                "Pass `mean` to fit_covariance, with a matrix in the rows' own units."
            )

    def _generator(self, random_state: Any) -> Generator:
        """Without a `random_state`, results repeat: they follow the fit's own seed."""
        return np.random.default_rng(
            [self.fit_.record.seed, 1] if random_state is None else seed_from(random_state)
        )
