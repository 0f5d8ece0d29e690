"""R's lavaan: point estimates of confirmatory models, timed once everything has loaded, and of exploratory ones."""

import json

import pandas as pd

from bayesfa.arrays import Floats
from benchmarks.adapters import rscript
from benchmarks.measure import Timing

_OPTIONS = {
    "ordinal": 'ordered = TRUE, estimator = "WLSMV", missing = "pairwise"',
    "missing": 'missing = "ml", estimator = "MLR"',
}

WORK = """
x <- setNames(as.data.frame(x), c({names}))
invisible(fitMeasures(cfa("f =~ x1 + x2 + x3 + x4", HolzingerSwineford1939)))
seconds <- c()
for (i in seq_len({repeats})) seconds[i] <- system.time(
  for (options in list({options})) {{
    fit <- suppressWarnings(do.call("cfa", modifyList(list(model = {model}, data = x), options)))
    suppressWarnings(fitMeasures(fit))
  }}
)[["user.self"]]
table <- standardizedSolution(fit, se = FALSE)
c(median(seconds), table$est.std[table$op == "=~"])
"""


def installed() -> bool:
    return rscript.has_packages("lavaan")


def fit(model: str, data: pd.DataFrame, options: list[str], repeats: int) -> tuple[Floats, float]:
    """Fit once with each of some options in R's syntax. Return the last standardized loadings, and CPU seconds."""
    work = WORK.format(
        names=", ".join(map(json.dumps, data.columns)),
        repeats=repeats,
        options=", ".join(f"list({own})" for own in options),
        model=json.dumps(model),
    )
    result, _ = rscript.run("lavaan", data.to_numpy(float), work, "result")
    return result[1:], result[0]


def _efa(n_factors: int, kind: str) -> str:
    return f"x[is.nan(x)] <- NA; efa(as.data.frame(x), nfactors = {n_factors}, {_OPTIONS[kind]})[[1]]"


def explore(data: Floats, n_factors: int, kind: str = "ordinal") -> Timing:
    return Timing(rscript.run("lavaan", data, _efa(n_factors, kind))[1], "a point estimate")


def robust_indices(data: Floats, n_factors: int, kind: str) -> Floats:
    """Return the RMSEA and the CFI."""
    return rscript.run(
        "lavaan", data, _efa(n_factors, kind), 'fitMeasures(result, c("rmsea.robust", "cfi.robust"))'
    )[0]
