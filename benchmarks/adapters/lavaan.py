"""R's lavaan: exploratory fits, and their robust fit indices."""

from bayesfa.arrays import Floats
from benchmarks.adapters import rscript
from benchmarks.measure import Timing

_OPTIONS = {
    "ordinal": 'ordered = TRUE, estimator = "WLSMV", missing = "pairwise"',
    "missing": 'missing = "ml", estimator = "MLR"',
}


def installed() -> bool:
    return rscript.has_packages("lavaan")


def _efa(n_factors: int, kind: str) -> str:
    return f"x[is.nan(x)] <- NA; efa(as.data.frame(x), nfactors = {n_factors}, {_OPTIONS[kind]})[[1]]"


def fit(data: Floats, n_factors: int, kind: str = "ordinal") -> Timing:
    return Timing(rscript.run("lavaan", data, _efa(n_factors, kind))[1], "a point estimate")


def robust_indices(data: Floats, n_factors: int, kind: str) -> Floats:
    """Return the RMSEA and the CFI."""
    return rscript.run(
        "lavaan", data, _efa(n_factors, kind), 'fitMeasures(result, c("rmsea.robust", "cfi.robust"))'
    )[0]
