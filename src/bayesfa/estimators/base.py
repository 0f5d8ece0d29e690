"""The course of a fit, which all the estimators share."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from bayesfa.arrays import Floats
from bayesfa.data.problem import prepare
from bayesfa.data.reduction import Reduced
from bayesfa.data.roles import Roles
from bayesfa.data.schema import Schema
from bayesfa.data.table import Table
from bayesfa.estimators.rows import RowMethods
from bayesfa.estimators.settings import Preset, Settings, resolve
from bayesfa.kernels.threads import Runner
from bayesfa.posterior.assembly import assemble
from bayesfa.posterior.diagnostics import ConvergenceWarning, Diagnostics, Watched, diagnose, watch_posterior
from bayesfa.posterior.posterior import Posterior
from bayesfa.samplers.method import Job, Sampler
from bayesfa.samplers.saturated import describe_sample
from bayesfa.workflow.counting.count import count_factors
from bayesfa.workflow.fit import Fit, all_variables, cut_names, factor_names
from bayesfa.workflow.notes import column_labels, data_warnings, result_notes, start_record
from bayesfa.workflow.size_limits import MOST_FACTORS, check_memory, check_shape


class FactorModel(RowMethods, BaseEstimator):  # type: ignore[misc]
    """A subclass reduces its data, and hands them to `_fit_reduced`."""

    _preset: ClassVar[Preset]
    progress: bool | str

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchecked and under their own names, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _settings(self) -> tuple[Settings, Roles]:
        given = self.get_params(deep=False)
        roles = Roles(**{name: given[name] for name in Roles.__dataclass_fields__ if name in given})
        return resolve(given, self._preset), roles

    def _fit_reduced(
        self,
        settings: Settings,
        schema: Schema,
        reduced: Reduced,
        source: str,
        has_mean: bool = True,
        table: Table | None = None,
        start: Callable[[Job], Sampler] | None = None,
    ) -> Self:
        """Fit reduced data. `table` has the same rows one by one, if at hand; `start` replaces the method's own."""
        check_shape(len(schema.levels), settings, schema.outcome is not None)
        problem = collapsed = prepare(reduced, settings.units)
        if settings.method.wants_rows and table is not None:
            problem = prepare(_explicit(reduced, table), settings.units, keep_rows=True)
        if schema.outcome is not None and not problem.kept[-1]:
            raise ValueError(
                f"The outcome {schema.outcome!r} is constant once the covariates are adjusted for."
            )
        model = settings.model(settings.n_factors or 0, problem)
        settings.method.check(model, problem)
        check_memory(problem, model.n_factors, settings)
        record = start_record(schema, reduced, problem, settings, source, has_mean)
        record.warnings = data_warnings(schema, problem, settings)
        for message in record.warnings:
            warnings.warn(message, UserWarning, stacklevel=3)

        arrays: dict[str, Floats] = {}
        with Runner(self.n_jobs, self.progress).active() as runner:
            job = Job(problem, model, settings.schedule, runner, np.random.default_rng(settings.seed))
            if settings.n_factors is None:
                chances, record.notes = _count(replace(job, problem=collapsed), settings.max_factors)
                job = replace(job, model=replace(model, n_factors=int(chances.argmax())))
                arrays["count_probabilities"] = chances
                check_memory(problem, job.model.n_factors, settings)
            if job.model.triangular and job.model.n_factors > problem.variables:
                raise ValueError(
                    f"Only {problem.variables} variables vary: too few for this triangular form."
                )
            sampler = (start or settings.method.start)(job)
            posterior, diagnostics, notes = self._converge(sampler, job, settings, schema)
            record.notes += notes
            arrays |= describe_sample(replace(job, problem=collapsed)) | sampler.account.traces
        record.run = sampler.account.facts
        self._adopt(Fit(schema, posterior, diagnostics, record, arrays))
        if diagnostics.several_modes or not diagnostics.converged:
            warnings.warn(diagnostics.message, ConvergenceWarning, stacklevel=3)
        return self

    def _converge(
        self, sampler: Sampler, job: Job, settings: Settings, schema: Schema
    ) -> tuple[Posterior, Diagnostics, list[str]]:
        """Draw, present and check, for longer each time, until the checks pass or the sampler gives up."""
        threads = job.runner.n_threads
        while True:
            posterior, weak = assemble(sampler.draw(), job.problem, settings.form, job.rng, threads)
            diagnostics = diagnose(
                self._watch(posterior, settings, schema), sampler.account.failures, threads
            )
            apart = diagnostics.several_modes
            wanting = diagnostics.listed and not diagnostics.converged
            if not (wanting and sampler.extend(diagnostics.shortfall, apart)):
                notes = sampler.account.notes + result_notes(schema, posterior, weak, settings.pooled)
                return (
                    posterior,
                    replace(diagnostics, several_modes=apart or sampler.account.rival_modes),
                    notes,
                )
            del posterior  # before the next round's draws are allocated

    def _watch(self, posterior: Posterior, settings: Settings, schema: Schema) -> list[Watched]:
        oriented = settings.form.aligned or settings.form.triangular
        factors = factor_names(posterior.n_factors)
        return watch_posterior(posterior, all_variables(schema), factors, cut_names(schema), oriented)

    def _label(self, X: Any) -> Self:
        """Keep the labels of the frame that was just fitted."""
        self._fit.record.labels = column_labels(X, self._fit.schema)
        return self

    def _adopt(self, fit: Fit) -> Self:
        """Become the fitted estimator."""
        self._fit, self.n_features_in_ = fit, len(fit.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if fit.schema.named:
            self.feature_names_in_ = np.array(fit.schema.columns, dtype=object)
        return self


def _count(job: Job, max_factors: int | None) -> tuple[Floats, list[str]]:
    """Return the posterior of the number of factors, and a note if a bound is what limits it."""
    most = min(max_factors or MOST_FACTORS, MOST_FACTORS)
    chances = count_factors(job, most + 1)
    bound = f"max_components={most}" if most == max_factors else f"the limit of {most}"
    notes = [f"The data support more factors than {bound} allows."] if chances.argmax() > most else []
    return np.add.reduceat(chances, np.arange(min(len(chances), most + 1))), notes


def _explicit(reduced: Reduced, table: Table) -> Reduced:
    """Return the same data with no row collapsed."""
    values = np.where(np.isnan(reduced.low), 0.0, table.values)
    rest = replace(table, values=values).take(~np.asarray(np.isnan(table.values).all(axis=1)))
    return replace(reduced, root=reduced.root[:0], count=0, rest=rest)
