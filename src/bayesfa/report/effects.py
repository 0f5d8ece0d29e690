"""Words for a regression's effects, and for weights and survey designs."""

from bayesfa.wording import counted, joined, plain
from bayesfa.workflow.estimates import Estimates
from bayesfa.workflow.fit import Fit


def outcome(fit: Fit) -> str:
    """Name what the effects are on."""
    name, classes = plain(fit.schema.outcome), fit.schema.classes
    return name if classes is None else f"the probability that {name} is {plain(classes[1])}"


def joint_change(estimates: Estimates) -> str:
    """Say what the joint effect is of, as a clause."""
    record = estimates.fit.record
    who = "every predictor" if record.exposures is None else f"each of {joined(record.exposures, 8)}"
    pairs = " (or, having just two values, changes between them)" * bool(estimates.fit.two_valued.any())
    if record.quantiles is None:
        return f"{who} is higher by its interquartile range{pairs}"
    low, high = record.quantiles
    return f"{who} is at its {high:g} quantile and not its {low:g} quantile{pairs}"


def sampling(fit: Fit) -> list[str]:
    """Say how the rows were weighted, and how covariates' gaps were filled."""
    record, survey, said = fit.record, fit.schema.survey, []
    if record.weighted:
        said.append(f"Rows were counted by their frequency weights, which add up to {record.n_samples:,}.")
    if survey is not None:
        parts = [
            f"the {role} in {plain(fit.schema.columns[j])}"
            for role, j in vars(survey).items()
            if j is not None
        ]
        listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
        said.append(
            f"The survey design had {listed}, and {counted(record.design_df or 0, 'degree')} of freedom."
        )
    if record.imputed_cells:
        gaps = joined(f"{name} ({count:,})" for name, count in record.imputed_cells.items())
        said.append(f"Missing covariates were imputed from the rest of their rows: {gaps}.")
    return said


def sampling_methods(fit: Fit) -> list[str]:
    """Say what the weights, the design and the imputation did to the estimates."""
    said = sampling(fit)
    if fit.record.imputed_cells:
        said.append(
            "They were assumed missing at random. The factor model was given one random imputation from a normal "
            "linear model, whose own uncertainty the factors' intervals leave out."
        )
    if fit.schema.survey is not None:
        said.append(
            "The factor model's likelihood was weighted; rows with missing, ordinal or censored cells were repeated "
            "or dropped by systematic rounding of their weights."
        )
    return said


def intervals(estimates: Estimates) -> list[str]:
    """Say what the estimates and their intervals are."""
    fit, level = estimates.fit, estimates.level
    credible = f"posterior means with equal-tailed {level} credible intervals"
    if fit.influence is not None:
        return [
            f"We report posterior means with {level} t intervals, whose standard errors come from linearizing each "
            "mean over the design's clusters (Binder, 1983). The choice of the number of factors, the fit indices and "
            "the reliabilities' intervals treat the weighted rows as a simple random sample."
        ]
    if fit.unshrunk is None:
        return [f"We report {credible}."]
    method = "least squares" if fit.schema.classes is None else "probit regression with a weak normal prior"
    inexact = fit.record.missing_cells or fit.record.censored_cells or fit.schema.ordinal or fit.schema.gaps
    method += ", with each inexact value entering through its conditional mean and variance" * bool(inexact)
    if fit.schema.survey is not None:
        return [
            f"The effects were estimated by weighted {method}, and not shrunk. Their {level} t intervals come from "
            f"linearization over the design's clusters (Binder, 1983). For the factors we report {credible}, which "
            "ignore the strata and clusters."
        ]
    return [
        "The coefficients are posterior means, to which direct effects under a heavy-tailed prior were added in a "
        f"normal approximation (compare Hahn et al., 2013). Their {level} intervals are confidence intervals from "
        f"{method}. They were shortened by using the factor model as a prior (Hoff & Yu, 2019), and widened where "
        f"needed to hold the mean. For the factors we report {credible}."
    ]
