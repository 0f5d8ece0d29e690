"""From an estimator's parameters to a specification, and a request to fit it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.dialect import setting
from bayesfa.model.priors import PRIORS, NoisePrior, Prior
from bayesfa.model.priors.base import Symmetry
from bayesfa.model.rotation import ROTATIONS
from bayesfa.model.rotation_target import is_target, read_target
from bayesfa.model.spec import LoadingPattern, ModelSpec, NoiseSpec
from bayesfa.posterior.assembly import Presentation
from bayesfa.samplers.method import Method, Schedule
from bayesfa.wording import counted
from bayesfa.workflow.request import Request
from bayesfa.workflow.size_limits import MOST_CHAINS, MOST_FACTORS

Limits = Mapping[Any, float | str] | None
RotationChoice = str | Mapping[str, Iterable[str | int]] | pd.DataFrame | None

METHODS = {
    "gibbs": ("gibbs.driver", "Gibbs"),
    "nuts": ("gradient.nuts", "NUTS"),
    "advi": ("gradient.advi", "ADVI"),
}


@dataclass(frozen=True)
class Preset:
    """What sets one estimator's defaults apart."""

    rotation: str = "oblimin"
    prior: str | None = None  # None leaves it to the method
    gibbs_prior: str | None = None  # replaces that method's own
    pooled: bool = False
    standard_prior: Prior | None = None  # replaces `prior` for standardized variables
    likert: bool = True  # whether ordinal="auto" looks for a latent variable behind a few levels


def resolve(given: dict[str, Any], preset: Preset) -> Request:
    """Check the parameters from `get_params`, and refuse any that don't go together."""
    method = _method(given["method"])
    scale = check_choice("scale", given["scale"], (True, False))
    prior = _prior(given["prior"], preset, method, scale)
    if not isinstance(given["noise_prior"], NoisePrior | None):
        raise ValueError(
            f"noise_prior must be None, priors.InverseGamma or priors.HalfNormal, not {given['noise_prior']!r}."
        )
    adaptive = prior.learns_scale or (given["prior"] is None and preset.pooled)
    n_factors = check_count("n_components", given["n_components"], 0, "auto")
    most = min(check_count("max_components", given["max_components"], 1, None) or MOST_FACTORS, MOST_FACTORS)
    shown = _presentation(given, prior, preset)
    if shown.target is not None:
        if n_factors not in (None, shown.target.n_factors):
            raise ValueError(
                f"{setting('n_components', n_factors)} disagrees with the rotation's target, which has "
                f"{counted(shown.target.n_factors, 'factor')}. Leave it out."
            )
        n_factors = shown.target.n_factors
    if (n_factors or 0) > MOST_FACTORS:
        raise ValueError(f"{setting('n_components', n_factors)} is past the limit of {MOST_FACTORS} factors.")
    spec = ModelSpec(
        # A prior that can hold no zeros is the same after any rotation, so its draws are made triangular afterwards.
        LoadingPattern(n_factors or 0, shown.identification == "triangular" and not prior.learns_scale),
        prior,
        NoiseSpec(given["noise_prior"], preset.pooled, "working" if scale else "data"),
        correlated=check_choice("correlated", given.get("correlated", True), (True, False)) and prior.sparse,
        intercept=bool(given["center"]),
    )
    method.check(spec)
    return Request(
        spec,
        most if n_factors is None else None,
        "each" if scale else "given" if not adaptive else "common" if preset.pooled else "each",
        shown,
        method,
        *resolve_run(given),
    )


def resolve_run(given: dict[str, Any]) -> tuple[Schedule, int, int | None, bool | str]:
    """Check the parameters that every estimator has, and return the schedule, the seed, `n_jobs` and `progress`."""
    check_choice("progress", given["progress"], ("auto", True, False))
    if given["n_jobs"] is not None and (not isinstance(given["n_jobs"], Integral) or given["n_jobs"] == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {given['n_jobs']!r}.")
    warmup, draws, thin = (check_count(name, given[name], least, None) for name, least in _LENGTHS.items())
    if (solution := check_count("solution", given.get("solution", 1), 1) or 1) > 2:
        raise ValueError(f"solution must be 1, the best, or 2, its rival, not {solution}.")
    schedule = Schedule(check_count("chains", given["chains"], 1) or 1, warmup, draws, thin, solution)
    if schedule.chains > MOST_CHAINS:
        raise ValueError(f"{setting('chains', schedule.chains)} is past the limit of {MOST_CHAINS}.")
    n_jobs = None if given["n_jobs"] is None else int(given["n_jobs"])
    return schedule, seed_from(given["random_state"]), n_jobs, given["progress"]


_LENGTHS = {"warmup": 0, "draws": 1, "thin": 1}


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    """Return a value that is one of the choices."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return bool(value) if isinstance(value, np.bool_) else value


def check_count(name: str, value: Any, least: int, *unset: str | None) -> int | None:
    """Return a whole number, or None for the value that stands for none."""
    if isinstance(value, str | None) and value in unset:
        return None
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        other = "".join(f" or {word!r}" for word in unset)
        raise ValueError(f"{name} must be a whole number of at least {least}{other}, not {value!r}.")
    return int(value)


def seed_from(random_state: Any) -> int:
    """Return the seed that a `random_state` stands for, so that even an unseeded fit can be repeated."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(random_state).integers(2**31))
    return check_count("random_state", random_state, 0, None) or 0


def _method(method: Any) -> Method:
    if isinstance(method, Method):
        return method
    module, name = METHODS[check_choice("method", method, tuple(METHODS))]
    built: Method = getattr(import_module(f"bayesfa.samplers.{module}"), name)()
    return built


def _prior(prior: Any, preset: Preset, method: Method, scale: bool) -> Prior:
    if prior is None:
        prior = (preset.standard_prior if scale else None) or preset.prior
        prior = prior or (preset.gibbs_prior if method.name == "gibbs" else None)
    if prior is None:
        return method.default_prior
    if isinstance(prior, Prior):
        return prior
    name = prior.lower().replace("_", "-") if isinstance(prior, str) else prior
    return PRIORS[check_choice("prior", name, tuple(PRIORS))]()


def _presentation(given: dict[str, Any], prior: Prior, preset: Preset) -> Presentation:
    identification = check_choice("identification", given["identification"], ("align", "triangular", None))
    targeted, choices = is_target(rotation := given["rotation"]), ("auto", *ROTATIONS, None)
    rotation = read_target(rotation) if targeted else check_choice("rotation", rotation, choices)
    triangular = identification == "triangular" or prior.symmetry is Symmetry.NONE
    if rotation == "auto":
        rotation = None if triangular or prior.sparse or identification is None else preset.rotation
    if rotation is not None and prior.sparse:
        named = "A target rotation" if targeted else setting("rotation", rotation)
        raise ValueError(
            f"{named} would destroy the zeros that the {type(prior).__name__} prior finds. "
            "Leave the rotation out, or use a dense prior."
        )
    return Presentation(bool(given["scale"]), rotation, "triangular" if triangular else identification)
