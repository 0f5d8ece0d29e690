"""R's mirt: an item factor analysis by Metropolis-Hastings Robbins-Monro, with no standard errors."""

from bayesfa.arrays import Floats
from benchmarks.adapters import rscript
from benchmarks.measure import Timing


def installed() -> bool:
    return rscript.has_packages("mirt")


def fit(data: Floats, n_factors: int) -> Timing:
    work = f"""x[is.nan(x)] <- NA; x <- x[rowSums(!is.na(x)) > 0, ]
        mirt(as.data.frame(x), {n_factors}, method = "MHRM", verbose = FALSE)"""
    return Timing(rscript.run("mirt", data, work)[1], "a point estimate")
