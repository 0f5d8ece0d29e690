"""R's lavaan: point estimates of confirmatory models, timed after a first call has loaded everything."""

import json

import pandas as pd

from bayesfa.arrays import Floats
from benchmarks.adapters import rscript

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
