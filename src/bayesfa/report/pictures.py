"""The pictures that apply to a fit, as SVG images to embed in a page."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.layout_engine import ConstrainedLayoutEngine

from bayesfa import plots
from bayesfa.plots.canvas import ElasticFigure
from bayesfa.report.sentences import is_unaligned
from bayesfa.wording import plain
from bayesfa.workflow.estimates import SALIENT, Estimates
from bayesfa.workflow.paths import LEAST_CORRELATION

_PIXELS_PER_INCH = 108
# Text is left to the browser, which has fonts for every script. The salt makes the file the same each time.
_STYLE = ["default", {"svg.fonttype": "none", "svg.hashsalt": "bayesfa"}]


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str
    width: int
    height: int


def draw(plot: Callable[..., Any], title: str, caption: str, *arguments: Any) -> Picture:
    image = BytesIO()
    with matplotlib.style.context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = ElasticFigure(layout="constrained", dpi=72)
        FigureCanvasSVG(figure)
        plot(*arguments, ax=figure.add_subplot())
        # Left to savefig, the layout would cost a whole extra drawing.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    width, height = (round(_PIXELS_PER_INCH * inches) for inches in figure.get_size_inches())
    return Picture(
        title, caption, f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}", width, height
    )


def loading_pictures(estimates: Estimates) -> list[Picture]:
    if not len(estimates.shown_factors):
        return []
    model = estimates.model
    found = [
        draw(
            plots.loadings,
            "Loadings",
            "Standardized posterior means.",
            model,
        ),
        draw(plots.loading_intervals, "Salient loadings", "Means and intervals, grouped by factor.", model),
    ]
    if estimates.inclusion is not None:
        caption = "The probability that each loading is not zero."
        found.append(draw(plots.inclusion_probabilities, "Inclusion probabilities", caption, model))
    return found


def path_pictures(estimates: Estimates) -> list[Picture]:
    fit = estimates.fit
    if not len(estimates.shown_factors) or estimates.is_regression or is_unaligned(fit):
        return []
    caption = "Standardized posterior means"
    if fit.solution is None:
        caption += (
            f" of the loadings from {SALIENT} in size, and of any correlations from {LEAST_CORRELATION}"
        )
    elif fit.solution.spec.cross_loadings is not None:
        caption += f", with the cross-loadings from {SALIENT} in size"
    if fit.schema.grouping is not None:
        caption += f", for {plain(fit.schema.grouping.labels[0])}"
    caption += ". Dashed paths are negative." + " Uniquenesses are on the right." * (
        fit.general_factor is None
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The picture has the first group")
        return [draw(plots.path_diagram, "Path diagram", caption, estimates.model)]


def factor_pictures(estimates: Estimates) -> list[Picture]:
    model, found = estimates.model, []
    if estimates.n_components_probabilities is not None:
        found.append(
            draw(
                plots.n_components,
                "Number of factors",
                "How often the rule selects each number, under sampling error.",
                model,
            )
        )
    found.append(draw(plots.scree, "Scree plot", "Eigenvalues of the sample correlations.", model))
    if len(estimates.shown_factors):
        caption = f"Each factor's share, with its {estimates.level} interval."
        found.append(draw(plots.variance_explained, "Variance explained", caption, model))
    return found


def residual_pictures(estimates: Estimates, X: Any) -> list[Picture]:
    if estimates.fit.features.fitted.sum() < 2:
        return []
    if estimates.fit.saturated.correlation is None and (X is None or estimates.exact.sum() < 2):
        return []
    noise = 2 / estimates.fit.record.n_samples**0.5
    caption = (
        f"Sample correlations less the model's. Chance alone gives some of up to about {noise:.2g} in size."
    )
    return [draw(plots.residual_correlations, "Residual correlations", caption, estimates.model, X)]


def score_pictures(estimates: Estimates, X: Any) -> list[Picture]:
    if X is None or not len(estimates.shown_factors):
        return []
    if len(estimates.shown_factors) == 1:
        return [draw(plots.scores, "Scores", "The rows' posterior mean scores.", estimates.model, X)]
    caption = "Points are rows. Arrows are standardized loadings; the dotted circle marks a length of one."
    return [draw(plots.biplot, "Biplot", caption, estimates.model, X)]


def outcome_pictures(estimates: Estimates, X: Any, y: Any) -> list[Picture]:
    if not estimates.is_regression:
        return []
    model, found = estimates.model, []
    if estimates.fit.features.fitted.any():
        caption = "Each is per standard deviation of its predictor. Hollow marks: the interval includes zero."
        found.append(draw(plots.coefficients, "Coefficients", caption, model))
    if estimates.fit.features.fitted.any() and estimates.fit.quantiles is not None:
        caption = (
            f"The exposures move together, from their medians. The band holds {estimates.level} intervals."
        )
        found.append(
            draw(plots.mixture_effect, "Joint effect", caption, model, estimates.fit.record.exposures)
        )
    if estimates.cv_results is not None:
        caption = "The error on held-out rows, within one standard error."
        found.append(draw(plots.cross_validation, "Cross-validation", caption, model))
    if y is not None:
        caption = "Rows that the model was fitted to make it look better than new ones will."
        found.append(draw(plots.predictions, "Predicted and observed", caption, model, X, y))
    return found


def run_pictures(estimates: Estimates) -> list[Picture]:
    if estimates.fit.run.elbo is not None:
        return [draw(plots.elbo, "Evidence lower bound", "It should have levelled off.", estimates.model)]
    if not len(estimates.factors) and estimates.fit.record.standardized:
        return []  # every uniqueness is one
    caption = "A quantity that mixed least well. The chains should overlap, with no trend."
    return [draw(plots.traces, "Trace", caption, estimates.model)]
