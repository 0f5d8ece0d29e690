"""What was done to the data, and what the reader should be warned of, in sentences."""

from bayesfa.dialect import either
from bayesfa.report.effects import sampling
from bayesfa.wording import counted, joined, plain
from bayesfa.workflow.estimates import Estimates
from bayesfa.workflow.fit import Fit, all_variables

UNALIGNED = (
    "The draws were not aligned (identification=None), so the loadings' means and intervals mix different "
    "factors and can't be interpreted. Uniquenesses and the total variance explained are unaffected."
)
_TITLES = {
    "SparseFactorAnalysis": "Sparse Bayesian factor analysis",
    "ConfirmatoryFactorAnalysis": "Bayesian confirmatory factor analysis",
    "ProbabilisticPCA": "Bayesian probabilistic PCA",
    "FactorRegression": "Bayesian factor regression",
    "FactorClassifier": "Bayesian factor probit regression",
}


def title(estimates: Estimates) -> str:
    """Name the analysis."""
    kinds = (kind.__name__ for kind in type(estimates.model).__mro__)
    name = next((_TITLES[kind] for kind in kinds if kind in _TITLES), "Bayesian factor analysis")
    return f"{name} of {plain(estimates.fit.schema.outcome)}" if estimates.is_regression else name


def extent(estimates: Estimates) -> str:
    """Give the size of the data and of the model."""
    noun = "predictor" if estimates.is_regression else "variable"
    sizes = (estimates.fit.record.n_samples, "row"), (len(estimates.variables), noun)
    shown, count = len(estimates.shown_factors), len(estimates.factors)
    text = ", ".join(counted(*size) for size in (*sizes, (count, "factor")))
    if estimates.fit.schema.grouping is not None:
        text += f", {counted(len(estimates.fit.schema.grouping.labels), 'group')}"
    return text if shown == count or not estimates.is_regression else f"{text} ({shown} shown)"


def data_steps(fit: Fit, most: int = 12) -> list[str]:
    """Say which columns were treated in any special way, naming up to `most` of each kind."""
    schema, record, steps = fit.schema, fit.record, []
    if record.source == "covariance":
        steps.append("The model was fitted to a covariance or correlation matrix, not to rows.")
    steps.append(
        "Parameters are in the data's units, except where they are called standardized."
        if fit.solution is not None
        else "Loadings and uniquenesses are standardized."
        if record.standardized
        else "Loadings and uniquenesses are in the data's own units."
    )
    if not schema.center:
        steps.append("The means were fixed at zero.")
    censored = []
    for limit in schema.limits:
        name = schema.columns[limit.position]
        bound = f"{limit.value:g}" if limit.holder is None else f"the limit in {schema.columns[limit.holder]}"
        both = name in schema.lower_limits and name in schema.upper_limits
        count = "" if both else f"{record.censored_cells.get(name, 0):,} "
        censored.append(
            f"{name} ({count}{'at or ' * (not limit.strict)}{'below' if limit.side < 0 else 'above'} {bound})"
        )
    roles = {
        "Modelled as ordered categories": list(schema.ordinal),
        "Modelled on the log scale": schema.logged,
        "Censored": censored,
        "Adjusted for" if fit.solution is None else "Covariates": schema.covariates,
        "Left out, having no variation to model": [
            name for name in record.left_out if name not in schema.derived
        ],
        "Left out, being computed from other columns": list(schema.derived),
    }
    steps += [f"{role}: {joined(names, most)}." for role, names in roles.items() if names]
    steps += sampling(fit)
    steps += uniform_rows(fit)
    if record.empty_rows:
        steps.append(f"Left out, having no value to model: {counted(record.empty_rows, 'empty row')}.")
    if missing := sum(record.missing_cells.values()):
        share = missing / (record.n_samples * len(all_variables(schema)))
        worst = max(record.missing_cells, key=record.missing_cells.__getitem__)
        steps.append(
            f"Missing: {counted(missing, 'cell')} ({f'{share:.1%}' if share >= 0.001 else 'under 0.1%'}), most in "
            f"{plain(worst)} ({record.missing_cells[worst]:,}). Their rows were kept, and the cells taken to be "
            "missing at random."
        )
    return steps


def uniform_rows(fit: Fit) -> list[str]:
    """Count the rows that give one answer to every rating item."""
    uniform = fit.schema.uniform
    if not uniform.count:
        return []
    rows = f"{counted(uniform.count, 'row')} with one answer to all {len(uniform.ratings):,} rating items"
    if uniform.dropped:
        return [f"Left out: {rows}."]
    return [
        f"Kept: {rows}. Where some items are reversed, such answers may be careless, and can make a factor of "
        f"their own. To leave those rows out, use {either('drop_uniform_rows=True', '--drop-uniform-rows')}."
    ]


def is_unaligned(fit: Fit) -> bool:
    """Tell whether the factors were free to change places and signs from one draw to the next."""
    return fit.record.identification is None and fit.posterior.n_factors > 0


def convergence(fit: Fit) -> str:
    """Say how the checks came out. R-hat says nothing about a variational fit, whose draws are independent."""
    if fit.diagnostics.converged and fit.record.method == "advi":
        return "The variational approximation settled and passed its check. Its intervals are approximate."
    return plain(" ".join([fit.diagnostics.message, *restarts(fit)]))


def restarts(fit: Fit) -> list[str]:
    """Say if warm-up took chains out of minor modes."""
    text = (
        f"During warm-up, a chain that had settled in a mode of negligible mass was restarted from the best chain "
        f"({counted(fit.run.restarts, 'time')})."
    )
    return [text] * bool(fit.run.restarts)


def cautions(fit: Fit) -> list[str]:
    """Return the fit's warnings, apart from those about convergence."""
    return [plain(text) for text in fit.record.warnings] + [UNALIGNED] * is_unaligned(fit)


def remarks(estimates: Estimates) -> list[str]:
    """Return the fit's notes."""
    notes = [plain(text) for text in estimates.fit.record.notes]
    if idle := estimates.is_regression * (len(estimates.factors) - len(estimates.shown_factors)):
        notes.append(
            f"Only the factors that matter are shown. The model keeps {idle} more for prediction, with mean "
            "loadings near zero."
        )
    return notes
