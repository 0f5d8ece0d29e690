"""Pictures of a fit. Each function takes a fitted estimator and an optional Matplotlib axis, and returns the axis.

Where a fit is too large to draw whole, a picture shows its leading part and says so.
"""

from bayesfa.plots.diagram import path_diagram
from bayesfa.plots.factors import n_components, scree, variance_explained
from bayesfa.plots.groups import differences
from bayesfa.plots.matrices import inclusion_probabilities, loading_intervals, loadings
from bayesfa.plots.regression import coefficients, cross_validation, mixture_effect, predictions
from bayesfa.plots.rows import biplot, residual_correlations, scores
from bayesfa.plots.sampling import elbo, traces

__all__ = [
    "biplot", "coefficients", "cross_validation", "differences", "elbo", "inclusion_probabilities",
    "loading_intervals", "loadings", "mixture_effect", "n_components", "path_diagram", "predictions",
    "residual_correlations", "scores", "scree", "traces", "variance_explained",
]  # fmt: skip
