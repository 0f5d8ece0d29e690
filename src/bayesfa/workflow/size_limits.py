"""The sizes past which a fit is refused before any work."""

from bayesfa.data.problem import Problem
from bayesfa.data.schema import Schema
from bayesfa.dialect import setting
from bayesfa.machine import total_memory
from bayesfa.samplers.draws import storage_type
from bayesfa.samplers.method import Schedule
from bayesfa.workflow.request import Request

MOST_FACTORS = 200
MOST_CHAINS = 256


def check_shape(schema: Schema, request: Request) -> None:
    """Refuse a number of factors that the table can't have."""
    variables, regression = len(schema.levels), schema.outcome is not None
    factors = request.spec.n_factors
    if factors >= variables:
        raise ValueError(
            f"{setting('n_components', factors)} must be less than the number of variables, which is {variables}"
            + (", counting the outcome." if regression else ".")
        )


def check_memory(problem: Problem, n_factors: int, schedule: Schedule) -> None:
    """Refuse a fit whose draws and work space would take most of the machine's memory."""
    chains, (variables, rows) = schedule.chains, problem.data.shape
    draws = chains * schedule.affordable(1000, variables * n_factors)
    loadings = draws * variables * n_factors
    stored = storage_type(loadings)().nbytes * loadings + 8 * draws * variables * (3 + len(problem.offset))
    working = chains * (32 * rows * n_factors + 4 * len(problem.rest) * variables)
    memory = total_memory()
    if stored + working > 0.7 * memory:
        remedy = (
            f"{setting('draws')} (raise {setting('thin')} to run as long), {setting('chains')} or "
            f"{setting('n_components')}"
            if stored > working
            else setting("chains")
        )
        raise ValueError(
            f"This fit needs about {(stored + working) / 1e9:,.1f} GB of memory for {draws:,} draws of "
            f"{variables:,} variables by {n_factors} factors, and this machine has {memory / 1e9:,.1f} GB. "
            f"Lower {remedy}."
        )
