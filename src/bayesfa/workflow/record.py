"""What a fit notes about its data and its model."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesfa.arrays import Bools
from bayesfa.data.cells import MISSING
from bayesfa.data.problem import Problem
from bayesfa.data.reduction import Reduced, reduce_table
from bayesfa.data.survey import design_df
from bayesfa.model.spec import ModelSpec
from bayesfa.workflow.request import Data, Request


@dataclass(frozen=True)
class Record:
    """What was done, in plain values."""

    n_samples: int  # rows with any data
    seed: int
    method: str
    prior: str  # as its repr, like `noise_prior`, where None is the adaptive one
    noise_prior: str | None
    pooled: bool
    standardized: bool
    rotation: str | None
    identification: str | None
    source: str  # "rows", "covariance" or "chunks"
    has_mean: bool
    signature: list[float]  # a few sums that tell the training data from other data
    design_mean: list[float]  # the average row of the design
    missing_cells: dict[str, int]  # by variable, where there are any
    censored_cells: dict[str, int]
    left_out: list[str]
    noise_unit: str = "working"  # as in `NoiseSpec`
    empty_rows: int = 0
    weighted: bool = False  # whether rows had frequency weights, whose sum is then `n_samples`
    fingerprint: str | None = None  # of X, if rows were weighted, left out or filled in
    design_df: int | None = None  # a survey's clusters less its strata
    imputed_cells: dict[str, int] = field(default_factory=dict)  # by covariate, where it has gaps
    exposures: list[str] | None = None  # those that a regression's summary moves together, if not all
    quantiles: list[float] | None = None  # and between which quantiles, if not the quartiles
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # what columns' names stand for, where the data said
    factors: list[str] = field(default_factory=list)  # an exploratory fit's; by default F1, F2 and so on
    general_factor: str | None = None
    reversed_factors: list[str] = field(default_factory=list)  # by the user, after the fit
    zero_targets: int = 0  # how many loadings a target rotation aimed at zero
    other_targets: int = 0
    origin: dict[str, Any] = field(default_factory=dict)  # how the command line read the file


def signature(reduced: Reduced) -> list[float]:
    """Return sums of squares along three fixed directions, which don't depend on the order of the rows."""
    cells, width = reduced.rest, reduced.root.shape[1]
    numbers = np.where(cells.codes == MISSING, np.uint8(0), cells.codes)[:, cells.levels > 0]
    places = width - len(cells.levels) + np.argsort(cells.levels > 0, kind="stable")
    parts = [cells.design, np.nan_to_num(cells.values), numbers]
    columns = np.split(np.r_[: width - len(places), places], np.cumsum([part.shape[1] for part in parts[:2]]))
    squares = np.square(reduced.root).sum(axis=0)
    for part, own in zip(parts, columns, strict=True):
        squares[own] += np.einsum("ij,ij->j", part, part, dtype=float)
    lengths = np.sqrt(squares)
    directions = np.sin(np.arange(1, width + 1)[:, None] ** 2 * np.array([1.0, 2.0, 3.0]))
    directions /= np.where(lengths > 0.0, lengths, 1.0)[:, None]
    rest = sum(part @ directions[own] for part, own in zip(parts, columns, strict=True))
    sums = np.square(reduced.root @ directions).sum(axis=0) + np.square(rest).sum(axis=0)
    return [float(reduced.count + len(cells)), float(lengths.sum()), *sums.tolist()]


def make_record(data: Data, problem: Problem, request: Request, spec: ModelSpec) -> Record:
    """Describe the data, and the specification that was fitted to them."""
    shown = request.presentation
    factors, general = shown.factors(spec.n_factors), shown.general_factor(spec.n_factors)
    targets = np.empty(0) if shown.target is None else shown.target.values[shown.target.specified]
    return describe_data(
        data,
        data.groups[0],
        problem,
        seed=request.seed,
        method=request.method.name,
        prior=repr(spec.loading_prior),
        noise_prior=None if spec.noise.prior is None else repr(spec.noise.prior),
        noise_unit=spec.noise.unit,
        pooled=spec.noise.pooled,
        standardized=shown.standardized,
        rotation=shown.rotation_name,
        factors=factors,
        general_factor=None if general is None else factors[general],
        zero_targets=int(np.sum(targets == 0.0)),
        other_targets=int(np.sum(targets != 0.0)),
        identification=shown.identification,
    )


def _imputed_cells(data: Data) -> dict[str, int]:
    if data.table is None or data.table.gaps is None:
        return {}
    counts = dict(zip(data.schema.terms, data.table.gaps.sum(axis=0).tolist(), strict=True))
    return {
        own.name: counts[term] for own in data.schema.covariate_codings for term in own.terms if counts[term]
    }


def describe_data(data: Data, reduced: Reduced, problem: Problem, **model: Any) -> Record:
    """Return the record of all the groups' rows together, given the fields that are about the `model`."""
    schema = data.schema
    names, rest = np.array([*schema.variables, schema.outcome][: len(schema.levels)]), reduced.rest
    clusters = None if data.table is None else data.table.clusters
    rows, terms = reduced.count + len(rest), len(schema.terms)
    # A survey's weights repeat or skip such rows, and a paper reports the sample's own cells.
    sampled = (
        rest
        if data.table is None or not schema.survey
        else reduce_table(replace(data.table, weights=None)).rest
    )
    design_sum = reduced.root[:, 0] @ reduced.root[:, :terms] + rest.design.sum(axis=0)

    def counts(cells: Bools) -> dict[str, int]:
        return {str(name): int(count) for name, count in zip(names, cells.sum(axis=0), strict=True) if count}

    return Record(
        **model,
        weighted=data.weighted,
        fingerprint=data.fingerprint,
        design_df=None if data.strata is None or clusters is None else design_df(clusters, data.strata),
        imputed_cells=_imputed_cells(data),
        n_samples=rows,
        source=data.source,
        has_mean=data.has_mean or not schema.center,
        signature=signature(reduced),
        design_mean=(design_sum / rows).tolist() if schema.center else [0.0] * terms,
        missing_cells=counts(sampled.missing),
        censored_cells=counts(sampled.censored),
        left_out=names[~problem.kept].tolist(),
        empty_rows=reduced.empty,
    )
