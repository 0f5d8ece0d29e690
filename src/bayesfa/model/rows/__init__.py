"""What posterior draws say about individual rows.

Given one draw a row's scores are Gaussian: exactly so if its cells are observed or missing, and by
expectation propagation if some are only known to lie in an interval. No row's result depends on the rows
that come with it, beyond rounding, and none depends on the number of threads.
"""

from bayesfa.model.rows.cells import cell_draws, cell_means, simulate
from bayesfa.model.rows.complete import regression, score_weights
from bayesfa.model.rows.density import log_likelihood, log_predictive
from bayesfa.model.rows.expected import expected_predictors
from bayesfa.model.rows.outcome import mixture_quantiles, outcome_moments
from bayesfa.model.rows.scores import score_deviations, score_draws, score_means

__all__ = [
    "cell_draws",
    "cell_means",
    "expected_predictors",
    "log_likelihood",
    "log_predictive",
    "mixture_quantiles",
    "outcome_moments",
    "regression",
    "score_deviations",
    "score_draws",
    "score_means",
    "score_weights",
    "simulate",
]
