"""Bringing what an earlier format saved into the present one."""

from typing import Any

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.posterior.posterior import Posterior, posterior_mean

_NO_ERRORS = (
    "Release 0.1.0 kept no measure of the sampling error in correlations from missing, ordinal or censored cells. "
    "Fit the data again."
)


def from_format_1(description: dict[str, Any], arrays: dict[str, Floats], posterior: Posterior) -> None:
    """Sort format 1's loose facts and arrays into their records, in place."""
    record, run = description["record"], description["record"].pop("run")
    kept = ("warmup", "thin", "divergences", "steps", "batch_size", "misfit")
    description["run"] = {name: run[name] for name in kept if name in run}
    latent = record["missing_cells"] or record["censored_cells"] or posterior.thresholds.size
    description["saturated"] = {"caveat": _NO_ERRORS if latent else ""}
    if "outcome_variance_kind" in run:
        names = {
            "kind": "outcome_variance_kind",
            "unit": "outcome_variance_unit",
            "variance": "outcome_variance",
        }
        description["tuning"] = {new: run.get(old) for new, old in names.items()}
        description["tuning"] |= {name: run.get(name) for name in ("folds", "calibration")}
    if "sample_correlation" in arrays:
        arrays["saturated.correlation"] = arrays.pop("sample_correlation")[np.ix_(*[posterior.fitted] * 2)]
        variances = posterior_mean((posterior.communalities + posterior.uniquenesses) * posterior.scale**2)
        arrays["saturated.spread"] = np.sqrt(variances[posterior.fitted])
    moved = {"eigenvalues": "saturated.eigenvalues", "elbo": "run.elbo", "cv_outcome_variance": "tuning.grid"}
    moved |= {"cv_mse": "tuning.mse", "cv_mse_se": "tuning.mse_se", "cv_weight": "tuning.weights"}
    arrays.update({new: arrays.pop(old) for old, new in moved.items() if old in arrays})
