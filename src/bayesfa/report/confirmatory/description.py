"""A confirmatory model and its priors, in words that can go into a paper."""

from bayesfa import __version__
from bayesfa.model.confirmatory import priors
from bayesfa.model.confirmatory.priors import Shrinkage
from bayesfa.model.confirmatory.syntax import parse_model
from bayesfa.model.confirmatory.table import MEAN
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.wording import counted, fixed, joined, plain
from bayesfa.workflow.fit import Fit

_SHARED = {"loadings": "loadings", "intercepts": "intercepts", "residuals": "residual variances"}


def model(fit: Fit, solution: Solution) -> list[str]:
    """Say what was fitted to what."""
    spec, grouping = solution.spec, fit.schema.grouping
    source = ", through their covariance or correlation matrix" * (fit.record.source == "covariance")
    scale = (
        "fixing each one's residual variance at one"
        if spec.conventions.std_lv
        else "fixing each one's first loading at one"
    )
    sentences = [
        f"We fitted a Bayesian confirmatory factor model with {counted(len(fit.factors), 'factor')} "
        f"({joined(fit.factors)}) to {counted(len(fit.schema.variables), 'item')}{source} "
        f"(N = {fit.record.n_samples:,}) with bayesfa {__version__}.",
        f"Unless the model said otherwise, factors were scaled by {scale}"
        + (", and were uncorrelated." if spec.conventions.orthogonal else ", as in lavaan (Rosseel, 2012)."),
    ]
    if predictors := parse_model(spec.text).covariates:
        sentences.append(f"The model was conditional on {joined(predictors)}.")
    if grouping is not None:
        sizes = joined(
            f"{label} ({count:,.0f})" for label, count in zip(grouping.labels, solution.counts, strict=True)
        )
        sentences.append(f"The rows were grouped by {plain(grouping.name)}: {sizes}.")
    return sentences


def constraints(solution: Solution) -> list[str]:
    """Say what the groups shared."""
    spec, table = solution.spec, solution.spec.table
    if not spec.conventions.equal:
        return []
    exceptions = f", except for {joined(spec.exceptions)}" * bool(spec.conventions.free)
    exactly = "equal" if spec.differences is None else "approximately equal"
    sentences = [
        f"The {joined(_SHARED[kind] for kind in spec.conventions.equal)} were {exactly} across groups{exceptions}."
    ]
    if spec.differences is not None:
        other = "the first group's value" if table.n_groups == 2 else "a common value"
        sentences.append(f"Each standardized difference from {other} had {_shrinkage(spec.differences)}.")
    if table.levels.any():
        sentences.append("Ordinal items had the same thresholds in all groups (Wu & Estabrook, 2016).")
    return sentences


def prior(solution: Solution) -> list[str]:
    """Give the priors."""
    spec, table = solution.spec, solution.spec.table
    sentences = [
        "Priors were set on standardized items, and on factors of unit variance where the constraints allowed it. "
        f"Loadings and paths were normal with standard deviation {priors.PATH_SD:g} ({priors.MARKER_PATH_SD:g} from "
        "any other factor), and intercepts were nearly flat. Residual variances were exponential, with rate "
        f"{priors.RESIDUAL_RATE:g} for items and {priors.FACTOR_RATE:g} for factors, and covariances were uniform "
        "wherever their matrix was positive definite."
    ]
    if ((table.kind == MEAN) & ~table.intercept).any():
        sentences.append(
            f"Effects of standardized covariates were normal with standard deviation {priors.COEFFICIENT_SD:g}."
        )
    if spec.cross_loadings is not None:
        source = " (Muthén & Asparouhov, 2012)" * (not spec.cross_loadings.sparse)
        learned = (
            f" Its posterior mean scale was {fixed(solution.cross_loading_sd.mean(), 3)}."
            * spec.cross_loadings.learns_scale
        )
        sentences.append(f"Every other loading had {_shrinkage(spec.cross_loadings)}{source}.{learned}")
    return sentences


def _shrinkage(prior: Shrinkage) -> str:
    scale = "a learned scale" if prior.learns_scale else f"scale {prior.scale:.3g}"
    shape = "normal" if prior.df == float("inf") else f"Student's t ({prior.df:g} df)"
    if not prior.sparse:
        return f"a {shape} prior with mean zero and {scale}"
    share = (
        "a uniform prior on its probability" if prior.learns_inclusion else f"probability {prior.inclusion:g}"
    )
    return (
        f"a spike-and-slab prior (George & McCulloch, 1993): a {shape} slab with {scale} and {share}, "
        f"and a spike {prior.spike:.3g} times as wide"
    )
