"""Bringing what an earlier format saved into the present one."""

from typing import Any

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.syntax import parse_model
from bayesfa.model.confirmatory.tokens import quote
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


def from_format_2(description: dict[str, Any]) -> None:
    """Spell out two things in a confirmatory model's text, in place, which then meant what they no longer do.

    c(NA, NA) exempted a parameter from `equal`, and `free` left a marker fixed in every group.
    """
    if "solution" not in description or not (spec := description["solution"]["spec"])["conventions"]["equal"]:
        return
    conventions, lines, marked = spec["conventions"], [spec["text"]], set()
    exempt = {statement.key for text in conventions["free"] for statement in parse_model(text).statements}
    for statement in parse_model(spec["text"]).statements:
        lhs, op, rhs = (
            quote(statement.lhs),
            statement.op.removesuffix("1"),
            statement.rhs and quote(statement.rhs),
        )
        members = [member for modifier in statement.modifiers for member in modifier]
        is_marker = op == "=~" and statement.lhs not in marked and not conventions["std_lv"]
        marked.add(statement.lhs if op == "=~" else "")
        if is_marker and statement.key in exempt and all(isinstance(member, str) for member in members):
            lines.append(f"{lhs} =~ 1*{rhs}")
        if any(len(modifier) > 1 for modifier in statement.modifiers) and not statement.varies_by_group:
            labels = (f"apart.{len(lines)}.{group}" for group in range(spec["layout"]["n_groups"]))
            lines.append(f"{lhs} {op} c({', '.join(labels)})*{rhs or 1}")
    spec["text"] = "\n".join(lines)
