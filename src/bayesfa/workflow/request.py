"""What a fit is made from: the data, and what is asked of them."""

from dataclasses import dataclass, field
from typing import Literal

from bayesfa.arrays import Floats, Ints
from bayesfa.data.problem import Units
from bayesfa.data.reduction import Reduced
from bayesfa.data.schema import Schema
from bayesfa.data.table import Table
from bayesfa.model.spec import ModelSpec
from bayesfa.posterior.assembly import Presentation
from bayesfa.samplers.method import Method, Schedule
from bayesfa.workflow.targeting.folds import Fold


@dataclass(frozen=True)
class Data:
    """Reduced data, and what is known about their source.

    Attributes
    ----------
    groups : tuple of Reduced
        One, unless the model tells groups of rows apart.
    table : Table or None
        The same rows one by one, if they are at hand.
    folds : list of Fold
        For a regression that is cross-validated.
    strata : array or None
        The stratum of each of a survey's clusters.
    """

    schema: Schema
    groups: tuple[Reduced, ...]
    source: Literal["rows", "covariance", "chunks"]
    has_mean: bool = True
    table: Table | None = None
    folds: list[Fold] = field(default_factory=list)
    strata: Ints | None = None
    weighted: bool = False  # by frequency weights
    fingerprint: str | None = None  # of X, if rows were weighted, left out or filled in


@dataclass(frozen=True)
class Targeting:
    """How a regression's outcome variance is to be set: "sampled", "fixed", "cv" or "average".

    `variances` holds the one fixed value, or a grid; None is the default grid.
    """

    kind: str
    variances: Floats | None


@dataclass(frozen=True)
class Request:
    """An estimator's parameters, checked and with every "auto" resolved that doesn't need the data.

    If `most_factors` is set, the number of factors is to be inferred and the specification's is zero.
    """

    spec: ModelSpec
    most_factors: int | None
    units: Units
    presentation: Presentation
    method: Method
    schedule: Schedule
    seed: int
    n_jobs: int | None = None
    progress: bool | str = False
    targeting: Targeting | None = None
