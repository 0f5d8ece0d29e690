"""The methods section: how this very fit was made, in words that can go into a paper."""

from collections.abc import Collection

from bayesfa import __version__
from bayesfa.model.priors.correlations import LKJ_SHAPE
from bayesfa.report import effects
from bayesfa.report.confirmatory import description
from bayesfa.report.sentences import restarts
from bayesfa.wording import counted, joined, plain, significant
from bayesfa.workflow.estimates import Estimates
from bayesfa.workflow.fit import Fit

_PRIORS = {
    "MatrixT": "a normal prior whose covariance across factors had an inverse Wishart prior",
    "Normal": "independent normal priors",
    "MGP": "a multiplicative gamma process prior (Bhattacharya & Dunson, 2011)",
    "WidenedMGP": "a multiplicative gamma process prior (Bhattacharya & Dunson, 2011), widened for the outcome by a "
    "factor that was set from the slopes of a ridge regression",
    "CUSP": "a cumulative shrinkage prior (Legramanti et al., 2020)",
    "NMIG": "a spike-and-slab prior, the normal mixture of inverse gammas (Ishwaran & Rao, 2005)",
    "SSVS": "a spike-and-slab prior with a narrow normal spike (George & McCulloch, 1993)",
    "SpikeSlab": "a spike-and-slab prior with a point mass at zero (Mitchell & Beauchamp, 1988)",
    "OrderedDiagonal": "a lower triangular prior with a positive, increasing diagonal",
}
_ROTATIONS = {
    "oblimin": "by direct oblimin (Jennrich & Sampson, 1966)",
    "geomin": "by oblique geomin (Browne, 2001)",
    "varimax": "by varimax with Kaiser normalization (Kaiser, 1958)",
    "promax": "by promax with Kaiser normalization (Hendrickson & White, 1964)",
    "bifactor": "to a general factor and uncorrelated group factors by bi-quartimin (Jennrich & Bentler, 2011)",
    "principal": "to its principal axes",
}


def methods(estimates: Estimates, tables: Collection[str]) -> list[str]:
    """Return a paragraph on the model and one on the computation. `tables` has the titles of those shown."""
    fit = estimates.fit
    paragraphs = (
        _specification(estimates),
        [
            _run(fit),
            *restarts(fit),
            *_rival(fit),
            *_orientation(fit),
            *_checks(fit),
            *_reported(estimates, tables),
        ],
    )
    return [" ".join(sentences) for sentences in paragraphs]


def _specification(estimates: Estimates) -> list[str]:
    fit, solution = estimates.fit, estimates.fit.solution
    if solution is None:
        return [_model(estimates), *_cells(fit), *_priors(fit), *_outcome(fit), _count(estimates)]
    return [
        *description.model(fit, solution),
        *_cells(fit),
        *description.constraints(solution),
        *description.prior(solution),
    ]


def _model(estimates: Estimates) -> str:
    fit, record = estimates.fit, estimates.fit.record
    kind, count = "a Bayesian factor model", int(fit.features.fitted.sum())
    if record.pooled:
        kind = "Bayesian probabilistic principal components (Tipping & Bishop, 1999)"
    data = counted(count, "variable")
    if estimates.is_regression:
        data = f"{plain(fit.schema.outcome)} and {counted(count, 'predictor')} jointly"
    if record.source == "covariance":
        data += ", through their covariance or correlation matrix"
    units = "standardized" if record.standardized else "kept in their own units"
    return (
        f"We fitted {kind} to {data} (N = {record.n_samples:,}) with bayesfa {__version__}. The variables were "
        f"{units}{'' if fit.schema.center else ', with their means fixed at zero'}."
    )


def _cells(fit: Fit) -> list[str]:
    schema, record = fit.schema, fit.record

    def some(names: list[str]) -> str:
        return joined(names) if len(names) <= 6 else f"{len(names):,} variables"

    adjusted = schema.covariates if fit.solution is None else list(fit.solution.spec.layout.adjusted)
    said = [
        (
            schema.uniform.dropped and schema.uniform.count,
            f"We left out {counted(schema.uniform.count, 'row')} that gave the same answer to every rating item.",
        ),
        (adjusted, f"Every variable's mean was adjusted for {joined(adjusted, 30)}."),
        (schema.logged, f"We took the natural logarithm of {some(schema.logged)}."),
        (
            schema.ordinal,
            f"We modelled {some(list(schema.ordinal))} as ordered categories of an underlying normal variable "
            "(Albert & Chib, 1993).",
        ),
        (
            record.censored_cells,
            f"Values {'at or ' * (not all(limit.strict for limit in schema.limits))}beyond a limit "
            f"({sum(record.censored_cells.values()):,} in all) were treated as censored.",
        ),
        (
            schema.classes,
            "The outcome was modelled as a latent normal variable's passing a threshold, which is a probit link "
            "(Albert & Chib, 1993).",
        ),
        (
            record.missing_cells,
            f"Missing values ({sum(record.missing_cells.values()):,} in all) were assumed missing at random and "
            "integrated over, so that incomplete rows were kept.",
        ),
    ]
    return [sentence for applies, sentence in said if applies] + effects.sampling_methods(fit)


def _priors(fit: Fit) -> list[str]:
    record, sentences = fit.record, []
    if fit.posterior.n_factors:
        kind = _PRIORS.get(record.prior.partition("(")[0], "a custom prior")
        sentences.append(f"The loadings had {kind}, specified as {record.prior}.")
    if fit.posterior.included is not None and fit.posterior.correlations is not None:
        sentences.append(
            f"The factor correlations had an LKJ prior with shape {LKJ_SHAPE:g} (Lewandowski et al., 2009)."
        )
    subject = "The common noise variance" if record.pooled else "The noise variances"
    prior = (
        f"the prior {record.noise_prior}"
        if record.noise_prior
        else "an inverse gamma prior whose rate was learned from the data"
    )
    if record.noise_unit == "unexplained":
        prior += ", each as a share of the variance that the other variables leave unexplained"
    return [*sentences, f"{subject} had {prior}."]


def _outcome(fit: Fit) -> list[str]:
    tuning = fit.tuning
    if tuning is None:
        return []
    if tuning.variance is None:
        return ["The outcome's noise variance was sampled like the others."]
    value = significant(tuning.variance) + (
        " on the scale of the loadings' prior"
        if fit.schema.classes
        else " of its variance" * fit.record.standardized
    )
    if tuning.grid is None:
        return [f"The outcome's noise variance was fixed at {value} (see Palmer & Dunson, 2025)."]
    grid, error = (
        counted(len(tuning.grid), "value"),
        f"prediction error in {tuning.folds}-fold cross-validation",
    )
    if tuning.kind == "cv" or fit.record.method != "gibbs":
        how = f"was fixed at {value}, which of a grid of {grid} had the least {error}"
    else:
        how = f"was held at each of {grid}, and the posteriors were weighted by their {error} (mean {value})"
    return [f"To target the factors at the outcome (Palmer & Dunson, 2025), its noise variance {how}."]


def _count(estimates: Estimates) -> str:
    count = len(estimates.factors)
    if estimates.is_regression and estimates.n_components_probabilities is not None:
        return (
            f"The model was allowed {counted(count, 'factor')}, and any idle ones were kept for prediction."
        )
    if estimates.n_components_probabilities is not None:
        return (
            "The number of factors was chosen by sequential Tracy-Widom tests on nested maximum likelihood fits, "
            "ending at the last factor that explained a substantial share of variance or was twice as strong as the "
            f"next. The number selected most often under simulated sampling error, {count}, was fitted, and all "
            "intervals are conditional on it."
        )
    return f"The number of factors was fixed at {count}."


def _run(fit: Fit) -> str:
    record, run = fit.record, fit.run
    chains, draws = fit.posterior.loadings.shape[:2]
    if record.method == "advi":
        return (
            "The posterior was approximated by a normal distribution, using variational inference (Kucukelbir et "
            f"al., 2017) for {counted(run.steps or 0, 'step')}, and {counted(chains * draws, 'draw')} were taken from "
            f"it (seed {record.seed})."
        )
    sampler = "an overrelaxed Gibbs sampler (Adler, 1981) with parameter-expansion moves (Liu & Wu, 1999)"
    if record.method == "nuts":
        sampler = "the No-U-Turn sampler (Hoffman & Gelman, 2014)"
    if record.method == "hamiltonian":
        sampler = "Hamiltonian Monte Carlo (Neal, 2011), with the factor scores integrated out"
    thinned = f", keeping one iteration in {run.thin:,}" if run.thin > 1 else ""
    diverged = f" There were {run.divergences:,} divergent transitions." if run.divergences else ""
    return (
        f"The posterior was sampled with {sampler}: {counted(chains, 'chain')} of {counted(draws, 'draw')} after "
        f"{counted(run.warmup, 'warm-up iteration')}{thinned} (seed {record.seed}).{diverged}"
    )


def _rival(fit: Fit) -> list[str]:
    text = (
        "The chains found rival modes of like mass. During warm-up they were all brought to one, so the results and "
        "the checks that follow describe that mode alone."
    )
    return [text] * (
        (fit.diagnostics.several_modes and fit.diagnostics.mixed) or fit.run.rival_odds is not None
    )


def _orientation(fit: Fit) -> list[str]:
    record, count, sentences = fit.record, fit.posterior.n_factors, []
    if not count or fit.solution is not None:
        return []
    if fit.diagnostics.subject != "fit" and (record.rotation, record.identification) == ("varimax", "align"):
        return [
            "Each draw was turned to face the draws' mean, whose factors other than the idle ones were then rotated "
            f"{_ROTATIONS['varimax']}."
        ]
    if record.identification == "triangular":
        sentences.append("The loadings were identified by a lower triangular form with a positive diagonal.")
    if record.rotation == "target":
        return [*_target(fit), *_reversed(fit)]
    if record.rotation is not None and count > 1:
        sentences.append(f"Each draw was rotated {_ROTATIONS[record.rotation]}.")
    if record.identification is None:
        sentences.append("The draws were not aligned.")
    elif record.identification == "align" or record.rotation is not None:
        sentences.append(
            "Signs and labels were aligned across draws as in MatchAlign (Poworoznek et al., 2025), with an exact "
            "assignment in place of its greedy one."
        )
    return [*sentences, *_reversed(fit)]


def _target(fit: Fit) -> list[str]:
    record, aligned = fit.record, "Signs were aligned across draws."
    if fit.posterior.n_factors == 1:
        return [aligned]
    free = fit.posterior.loadings[0, 0].size - record.zero_targets - record.other_targets
    kinds = (
        (record.zero_targets, "aimed at zero"),
        (record.other_targets, "aimed at other values"),
        (free, "left free"),
    )
    counts = joined(f"{count:,} {kind}" for count, kind in kinds if count)
    manner = "obliquely" if record.general_factor is None else "orthogonally"
    return [
        f"Each draw was rotated {manner} toward a target by least squares (Browne, 2001), with the loadings divided "
        f"into {counts}.",
        aligned,
    ]


def _reversed(fit: Fit) -> list[str]:
    names = fit.record.reversed_factors
    return [f"We then reversed the direction of {joined(names)}."] * bool(names)


def _checks(fit: Fit) -> list[str]:
    checks = fit.diagnostics
    sentences = []
    if not checks.listed:
        sentences.append("There were too few draws to check convergence.")
    elif fit.record.method != "advi":  # whose draws are independent, however poor the approximation
        which = " (those of the regression, and not the loadings)" * (checks.subject != "fit")
        sentences.append(
            f"Over {checks.n_quantities:,} monitored quantities{which}, the largest rank-normalized split R-hat was "
            f"{checks.max_rhat:.3f} and the smallest bulk or tail effective sample size {checks.min_ess:,.0f} "
            "(Vehtari et al., 2021)."
        )
    return sentences + ["The fit did not pass its convergence checks."] * (not checks.mixed)


def _reported(estimates: Estimates, tables: Collection[str]) -> list[str]:
    sentences = effects.intervals(estimates)
    if estimates.inclusion is not None:
        sentences.append("A loading counts as zero if its posterior inclusion probability is below 0.5.")
    solution = estimates.fit.solution
    moments = "correlations" if solution is None or solution.spec.table.has_free_means else "moments"
    if "Suggestions" in tables:
        sentences.append("Omitted parameters were ranked by their modification indices (Sörbom, 1989).")
    if "Fit" in tables:
        sentences.append(
            "Fit indices estimate the population's maximum likelihood discrepancy between the unrestricted "
            f"{'latent ' * bool(estimates.fit.schema.ordinal)}{moments} and the model, net of sampling error (as in "
            "Savalei, 2021). Their intervals invert a noncentral chi-square, and the posterior predictive p-value is "
            "its large-sample form. They were compared with the conventional cutoffs (Hu & Bentler, 1999)."
        )
    source = "Green & Yang, 2009" if estimates.fit.schema.ordinal else "McDonald, 1999"
    return sentences + [f"Reliability is omega of the observed sum ({source})."] * ("Reliability" in tables)
