"""The course of a confirmatory fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem, prepare
from bayesfa.data.reduction import merge
from bayesfa.data.schema import Schema
from bayesfa.kernels.threads import Runner
from bayesfa.model.confirmatory.identification import check_identified
from bayesfa.model.confirmatory.moments import regression
from bayesfa.model.confirmatory.scaling import align_signs
from bayesfa.model.confirmatory.spec import ConfirmatorySpec
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.posterior.diagnostics import ConvergenceWarning, Watched
from bayesfa.posterior.posterior import flatten
from bayesfa.samplers.confirmatory.driver import EntryDraws, HamiltonianSampler
from bayesfa.samplers.confirmatory.saturated import saturate_groups
from bayesfa.samplers.confirmatory.target import Target
from bayesfa.samplers.confirmatory.working import WorkingData, working_data
from bayesfa.samplers.saturated import Saturated, saturate
from bayesfa.workflow import notes
from bayesfa.workflow.confirmatory import checks
from bayesfa.workflow.confirmatory.request import ConfirmatoryRequest
from bayesfa.workflow.confirmatory.results import watch_solution
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.fitting import warn
from bayesfa.workflow.record import describe_data
from bayesfa.workflow.request import Data
from bayesfa.workflow.run_length import converge
from bayesfa.workflow.size_limits import check_memory


def fit_confirmatory(data: Data, request: ConfirmatoryRequest) -> Fit:
    """Check the model and the data, sample until the draws have converged, and describe the result."""
    schema, spec = data.schema, request.specify(data.schema)
    checks.check_groups(data, spec)
    check_identified(spec.stated)
    table, pooled = spec.table, merge(data.groups) if len(data.groups) > 1 else data.groups[0]
    if not data.has_mean and not table.has_free_intercepts:
        raise ValueError("The model constrains intercepts, so it needs the variables' means. Pass `mean`.")
    problem = prepare(pooled, "each")
    checks.check_variables(data, problem)
    notes.check_overlap(schema, problem)
    check_memory(problem, len(table.factors) * table.n_groups, request.schedule)

    with Runner(request.n_jobs, request.progress).active() as runner:
        working = working_data(data.groups, problem, spec)
        sampler = HamiltonianSampler(
            spec, working, request.schedule, runner, np.random.default_rng(request.seed)
        )
        present = partial(_present, schema, spec, working, sampler.target)
        solution, diagnostics = converge(sampler, present, runner.n_threads)
        solution, saturated = _saturate(solution, working, problem, runner)

    diagnostics = notes.explain_failure(diagnostics, schema, problem)
    record = describe_data(
        data,
        pooled,
        problem,
        seed=request.seed,
        method="hamiltonian",
        prior="confirmatory",
        noise_prior=None,
        pooled=False,
        standardized=True,
        rotation=None,
        identification="model",
        warnings=checks.cautions(solution, schema),
        notes=[*schema.notes, *checks.remarks(solution)],
    )
    for message in record.warnings:
        warn(message, UserWarning)
    if not diagnostics.converged:
        warn(diagnostics.message, ConvergenceWarning)
    return Fit(schema, solution.posterior, diagnostics, record, sampler.run, saturated, solution=solution)


def _present(
    schema: Schema, spec: ConfirmatorySpec, data: WorkingData, target: Target, draws: EntryDraws
) -> tuple[Solution, list[Watched]]:
    """Return the solution, and what of it to check."""
    table, working, (small, close) = spec.table, draws.values.copy(), target.priors.families
    align_signs(flatten(working), table, spec.anchors)
    apart = np.flatnonzero(target.coordinates.common >= 0)
    signs = np.where(working[:, :, apart] == draws.values[:, :, apart], 1.0, -1.0)
    differences = signs * (draws.positions[:, :, close.members] - draws.positions[:, :, close.centres])
    sd = (
        np.exp(draws.positions[:, :, small.first])
        if small.prior.learns_scale
        else np.full(working.shape[:2], small.prior.scale)
    )
    arrays = working, draws.thresholds.copy(), differences, draws.inclusion.copy(), sd
    solution = Solution(spec, *arrays, **vars(data.units), products=draws.products)
    return solution, watch_solution(schema, solution)


def _saturate(
    solution: Solution, data: WorkingData, problem: Problem, runner: Runner
) -> tuple[Solution, Saturated]:
    """Give the solution moments that owe nothing to its model, and return the first group's too."""
    table, q = solution.spec.table, len(solution.spread)
    if table.has_free_means:
        saturated = runner.map(saturate, [problem], "Estimating correlations", 1)[0]
        if problem.latent and saturated.correlation is not None and saturated.spread is not None:
            sd = np.where(table.levels > 0, 1.0, saturated.spread / solution.scale)
            change = saturated.correlation * np.outer(sd, sd) - regression(solution.products[0], q)[1]
            solution = replace(
                solution, products=solution.products + solution.counts[0] * np.pad(change, (q, 0))
            )
        return solution, saturated
    if problem.latent and solution.counts.min() > len(table.variables) + q:
        moments: tuple[Floats, Floats] = runner.map(
            partial(saturate_groups, table), [data], "Estimating correlations", 1
        )[0]
        solution = replace(solution, products=moments[0], errors=moments[1])
    return solution, solution.saturated(0)
