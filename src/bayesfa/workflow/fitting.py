"""The course of a fit, which every estimator follows."""

import sys
import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.cells import Cells
from bayesfa.data.problem import Problem, prepare
from bayesfa.data.reduction import Reduced
from bayesfa.data.roots import compact
from bayesfa.data.schema import Schema
from bayesfa.data.table import Table
from bayesfa.dialect import setting
from bayesfa.kernels.threads import Runner
from bayesfa.model.rotation import Rotation
from bayesfa.posterior.assembly import Presentation, assemble, identify
from bayesfa.posterior.diagnostics import ConvergenceWarning, Watched, watch_posterior
from bayesfa.posterior.posterior import Posterior
from bayesfa.samplers.draws import Draws
from bayesfa.samplers.method import Job
from bayesfa.samplers.saturated import saturate
from bayesfa.workflow import notes
from bayesfa.workflow.counting.count import count_factors
from bayesfa.workflow.fit import Fit, all_variables, cut_names
from bayesfa.workflow.gathering import Gathering
from bayesfa.workflow.influence import measure_influence
from bayesfa.workflow.record import make_record
from bayesfa.workflow.request import Data, Request
from bayesfa.workflow.run_length import converge
from bayesfa.workflow.size_limits import MOST_FACTORS, check_memory, check_shape
from bayesfa.workflow.targeting.effects import UNDETERMINED, column_quantiles, estimate_effects
from bayesfa.workflow.targeting.run import run_regression
from bayesfa.workflow.targeting.selection import select_outcome, size_model
from bayesfa.workflow.targeting.starts import regression_starts
from bayesfa.workflow.targeting.steepness import widen


def fit_model(data: Data, request: Request) -> Fit:
    """Select what was left open, sample until the draws have converged, and describe the result."""
    schema, (reduced,), spec = data.schema, data.groups, request.spec
    check_shape(schema, request)
    if (target := request.presentation.target) is not None:
        request = _rotated(request, target.arranged(schema))
    problem = collapsed = prepare(reduced, request.units)
    if request.method.wants_rows and data.table is not None and data.table.weights is None:
        problem = prepare(_explicit(reduced, data.table), request.units, keep_rows=True)
    _check(schema, problem, request)
    if schema.outcome is not None:
        notes.check_outcome_design(schema, reduced)
    cautions = notes.data_warnings(schema, problem, spec) + notes.design_warnings(schema, reduced)
    for message in cautions:
        warn(message, UserWarning)

    with Runner(request.n_jobs, request.progress).active() as runner:
        job = Job(
            (problem,), spec, request.schedule, runner, np.random.Generator(np.random.SFC64(request.seed))
        )
        remarks: list[str] = []
        chances = tuning = starts = None
        if request.most_factors is not None:
            chances, remarks = _count(replace(job, groups=(collapsed,)), request.most_factors)
            job = replace(job, spec=spec.with_factors(int(chances.argmax())))
        if request.targeting is not None:
            if request.targeting.kind == "average" and request.presentation.standardized:
                job = replace(job, spec=widen(job.spec, problem))
            spec, grid = size_model(
                job, request.targeting, request.presentation.standardized, request.most_factors
            )
            job = replace(job, spec=spec)
        _check_size(job)
        if request.presentation.rotation == "bifactor" and job.spec.n_factors == 2:
            request = _rotated(request, "principal")
            cautions.append(notes.NO_BIFACTOR)
            warn(notes.NO_BIFACTOR, UserWarning)
        if request.targeting is not None:
            spec, tuning = select_outcome(job, request, grid, data.folds)
            job = replace(job, spec=spec)
            starts = regression_starts(job)
        sampler = request.method.start(job, starts)
        if request.targeting is None:
            present = partial(_present, Gathering(sampler), job, schema, request.presentation)
            (posterior, weak), diagnostics = converge(sampler, present, runner.n_threads)
        else:
            posterior, weak, diagnostics, unsettled = run_regression(
                sampler, job, schema, request.presentation
            )
            remarks += unsettled
        saturated = runner.map(saturate, [collapsed], "Estimating correlations", 1)[0]
    if request.schedule.solution > 1 and sampler.run.rival_odds is None:
        raise ValueError(
            f"{setting('solution', 2)} asks for a rival solution, but with this seed the chains found none."
        )

    if request.schedule.draws is None:
        diagnostics = notes.explain_failure(diagnostics, schema, problem)
    remarks += notes.result_notes(schema, posterior, weak, spec.noise.pooled)
    record = replace(make_record(data, collapsed, request, job.spec), warnings=cautions, notes=remarks)
    fit = Fit(schema, posterior, diagnostics, record, sampler.run, saturated, chances, tuning)
    if tuning is not None:
        fit = _with_effects(fit, data, tuning.kind)
    elif data.table is not None and data.strata is not None:
        fit = replace(fit, influence=measure_influence(posterior, data.table, data.strata, runner.n_threads))
    if not diagnostics.converged:
        warn(diagnostics.message, ConvergenceWarning)
    return fit


def _with_effects(fit: Fit, data: Data, kind: str) -> Fit:
    """Add what a regression's effects need. Outside a survey, only the default departs from the paper's models."""
    fit = replace(fit, design_root=compact(data.groups[0].design) / np.sqrt(fit.record.n_samples))
    fit = replace(
        fit, quantiles=column_quantiles(fit.posterior, fit.column_means, fit.column_deviations, data.table)
    )
    if kind != "average" and fit.schema.survey is None:
        return fit
    if (unshrunk := estimate_effects(fit.posterior, data)) is not None:
        return replace(fit, unshrunk=unshrunk)
    if fit.schema.survey is not None:
        raise ValueError(f"A survey's intervals can't be computed: {UNDETERMINED}.")
    note = (
        f"The intervals are the factor model's, and may miss an effect outside the factors: {UNDETERMINED}."
    )
    return replace(fit, record=replace(fit.record, notes=[*fit.record.notes, note]))


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first line outside this package."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("bayesfa."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def _rotated(request: Request, rotation: Rotation) -> Request:
    return replace(request, presentation=replace(request.presentation, rotation=rotation))


def _check(schema: Schema, problem: Problem, request: Request) -> None:
    if schema.outcome is not None and not problem.kept[-1]:
        raise ValueError(f"The outcome {schema.outcome!r} is constant once the covariates are adjusted for.")
    request.method.check(request.spec, problem)
    check_memory(problem, request.spec.n_factors, request.schedule)
    if request.spec.n_factors or request.most_factors:
        notes.check_overlap(schema, problem)


def _check_size(job: Job) -> None:
    check_memory(job.problem, job.spec.n_factors, job.schedule)
    if job.spec.pattern.triangular and job.spec.n_factors > job.problem.variables:
        raise ValueError(f"Only {job.problem.variables} variables vary: too few for this triangular form.")


def _count(job: Job, most: int) -> tuple[Floats, list[str]]:
    """Return the probabilities of the numbers of factors, and a note if a bound is what limits them."""
    chances = count_factors(job, most + 1)
    bound = setting("max_components", most) if most < MOST_FACTORS else f"the limit of {most}"
    remarks = [f"The data support more factors than {bound} allows."] if chances.argmax() > most else []
    return np.add.reduceat(chances, np.arange(min(len(chances), most + 1))), remarks


def _present(
    gathering: Gathering, job: Job, schema: Schema, presentation: Presentation, draws: Draws
) -> tuple[tuple[Posterior, list[int]], list[Watched]]:
    new = assemble(draws, job.problem, job.spec, presentation.standardized, job.rng)
    posterior, weak = identify(gathering.add_posterior(new), job.spec, presentation, job.runner.n_threads)
    gathering.keep(posterior)
    oriented, factors = presentation.identification is not None, presentation.factors(posterior.n_factors)
    watched = watch_posterior(posterior, all_variables(schema), factors, cut_names(schema), oriented)
    return (posterior, weak), watched


def _explicit(reduced: Reduced, table: Table) -> Reduced:
    """Return the same data with no row collapsed."""
    values = np.where(np.isnan(reduced.low), 0.0, table.values)
    rest = replace(table, values=values).take(~np.asarray(np.isnan(table.values).all(axis=1)))
    return replace(reduced, root=reduced.root[:0], count=0, rest=Cells.from_table(rest))
