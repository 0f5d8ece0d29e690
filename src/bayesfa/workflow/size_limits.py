"""The sizes past which a fit is refused before any work."""

import psutil

from bayesfa.data.problem import Problem
from bayesfa.estimators.settings import Settings
from bayesfa.model.spec import storage_type

MOST_VARIABLES = 200_000
MOST_FACTORS = 200
MOST_CHAINS = 256


def check_shape(variables: int, settings: Settings, regression: bool) -> None:
    """Refuse a table that is too wide, or a number of factors that it can't have."""
    if variables > MOST_VARIABLES:
        raise ValueError(f"There are {variables:,} variables, and the limit is {MOST_VARIABLES:,}.")
    if settings.schedule.chains > MOST_CHAINS:
        raise ValueError(f"chains={settings.schedule.chains} is past the limit of {MOST_CHAINS}.")
    factors = settings.n_factors or 0
    if factors >= variables:
        raise ValueError(
            f"n_components={factors} must be less than the number of variables, which is {variables}"
            + (", counting the outcome." if regression else ".")
        )
    if factors > MOST_FACTORS:
        raise ValueError(f"n_components={factors} is past the limit of {MOST_FACTORS} factors.")


def check_memory(problem: Problem, n_factors: int, settings: Settings) -> None:
    """Refuse a fit whose draws and work space would take most of the machine's memory."""
    chains, (variables, rows) = settings.schedule.chains, problem.data.shape
    draws = chains * settings.schedule.affordable(1000, variables * n_factors)
    loadings = draws * variables * n_factors
    stored = storage_type(loadings)().nbytes * loadings + 8 * draws * variables * (3 + len(problem.offset))
    working = 8 * chains * rows * (4 * n_factors + 2 * variables * problem.latent)
    memory = psutil.virtual_memory().total
    if stored + working > 0.7 * memory:
        setting = (
            "`draws` (raise `thin` to run as long), `chains` or `n_components`"
            if stored > working
            else "`chains`"
        )
        raise ValueError(
            f"This fit needs about {(stored + working) / 1e9:,.1f} GB of memory for {draws:,} draws of "
            f"{variables:,} variables by {n_factors} factors, and this machine has {memory / 1e9:,.1f} GB. "
            f"Lower {setting}."
        )
