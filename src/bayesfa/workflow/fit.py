"""Everything that a fitted estimator knows. It holds no data rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from bayesfa.arrays import Bools, Floats
from bayesfa.data.design import orthonormalize
from bayesfa.data.schema import Schema
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows import score_weights
from bayesfa.model.rows.model import whiten
from bayesfa.posterior.assembly import factor_names
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.posterior.diagnostics import Diagnostics
from bayesfa.posterior.equation import Equation, implied_equation
from bayesfa.posterior.posterior import Posterior, posterior_mean
from bayesfa.samplers.draws import Run
from bayesfa.samplers.saturated import Saturated
from bayesfa.workflow.influence import Influence
from bayesfa.workflow.record import Record
from bayesfa.workflow.targeting.selection import Tuning
from bayesfa.workflow.targeting.unshrunk import Unshrunk


def all_variables(schema: Schema) -> list[str]:
    """Return the names of the modelled variables, with any outcome last."""
    return schema.variables if schema.outcome is None else [*schema.variables, schema.outcome]


def cut_names(schema: Schema) -> list[str]:
    """Name each threshold by its variable and the two levels that it divides."""
    ordinal = schema.ordinal | ({str(schema.outcome): schema.classes} if schema.classes else {})
    return [f"{name}: {low}|{high}" for name, labels in ordinal.items() for low, high in pairwise(labels)]


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit's results.

    `count_probabilities` runs from zero factors up, if their number was inferred. The next two are a regression's,
    and `solution` is a confirmatory model's. With groups, `posterior` and `saturated` are the first group's.
    """

    schema: Schema
    posterior: Posterior
    diagnostics: Diagnostics
    record: Record
    run: Run
    saturated: Saturated
    count_probabilities: Floats | None = None
    tuning: Tuning | None = None
    interquartile_ranges: Floats | None = None
    solution: Solution | None = None
    quantiles: Floats | None = (
        None  # a regression's, as from `column_quantiles`; older fits have the ranges instead
    )
    unshrunk: Unshrunk | None = None
    influence: Influence | None = None  # of a survey's clusters, where there is no outcome
    design_root: Floats | None = None  # a regression's: R such that R'R is the design's mean cross-product

    @property
    def factors(self) -> list[str]:
        """The factors' names."""
        if self.solution is not None:
            return self.solution.spec.table.factors
        return self.record.factors or factor_names(self.posterior.n_factors)

    @property
    def general_factor(self) -> int | None:
        """The position of a factor that is meant to bear on every variable, beside others that bear on some."""
        if self.solution is not None:
            return self.solution.spec.table.general_factor
        name = self.record.general_factor
        return None if name is None else self.factors.index(name)

    @cached_property
    def groups(self) -> list["Fit"]:
        """A fit for each group of rows by itself."""
        if self.solution is None or not self.posterior.others:
            return [self]
        solution, posteriors = self.solution, [replace(self.posterior, others=()), *self.posterior.others]
        return [
            replace(
                self,
                posterior=posterior,
                saturated=solution.saturated(group),
                record=replace(
                    self.record,
                    n_samples=int(solution.counts[group]),
                    design_mean=solution.design_moments(group)[0].tolist(),
                ),
            )
            for group, posterior in enumerate(posteriors)
        ]

    @cached_property
    def features(self) -> Posterior:
        """The posterior without any outcome."""
        return self.posterior if self.schema.outcome is None else self.posterior.variables(slice(-1))

    @cached_property
    def row_parameters(self) -> Parameters:
        """The draws that row-by-row results average over: fewer as more data leave them less to disagree on."""
        return self.posterior.spaced(int(np.clip(50_000 // self.record.n_samples, 32, 400)))

    @cached_property
    def score_map(self) -> tuple[Floats, Floats]:
        """The matrices that take complete rows of X, and their design, to their posterior mean scores."""
        parameters = self.features.spaced(1000)
        weights = score_weights(parameters)
        return weights.mean(axis=0), -(parameters.coefficients @ weights).mean(axis=0)

    @cached_property
    def equation(self) -> Equation:
        """Each draw's regression, if there is an outcome, with any direct effects added."""
        implied = implied_equation(self.posterior, self.schema.classes is not None)
        return implied if self.unshrunk is None else implied.shifted(self.unshrunk.shift)

    @property
    def two_valued(self) -> Bools:
        """Which predictors have just two values, going by their quantiles, of which one may fall in between."""
        size = len(self.schema.variables)
        if self.quantiles is None:
            return np.zeros(size, bool)
        own = self.quantiles[:, :size]
        return np.asarray((own[0] < own[-1]) & (((own[0] < own) & (own < own[-1])).sum(axis=0) < 2))

    @property
    def column_means(self) -> Floats:
        """The means of the predictors and of the design's terms."""
        design = np.asarray(self.record.design_mean)
        return np.append(design @ posterior_mean(self.features.coefficients), design)

    @property
    def column_deviations(self) -> Floats:
        """Their standard deviations. A predictor's is its whole one, with what the covariates explain."""
        features, centre = self.features, np.asarray(self.record.design_mean)
        if self.design_root is None and self.quantiles is not None:  # as in a fit of format 2
            return np.asarray((self.quantiles[1:] + self.quantiles[:-1]).std(axis=0) / 2.0)
        root = np.zeros((1, len(centre))) if self.design_root is None else self.design_root
        spread = root - root[:, :1] * centre
        variance = posterior_mean((features.communalities + features.uniquenesses) * features.scale**2)
        variance += np.square(spread @ posterior_mean(features.coefficients)).sum(axis=0)
        return np.asarray(np.sqrt(np.r_[variance, np.square(spread).sum(axis=0)]))

    @cached_property
    def undetermined(self) -> Floats:
        """The directions (direction, coefficient) in which a regression can move with no effect on any fitted row."""
        root, size = self.design_root, len(self.schema.variables)
        directions = (
            np.zeros((0, len(self.schema.terms))) if root is None else orthonormalize(root).undetermined
        )
        return np.pad(directions, ((0, 0), (size, 0)))

    @property
    def estimated(self) -> Bools:
        """Marks the coefficients of the predictors that were fitted, and of the terms that are identified."""
        marks = np.array(~self.undetermined.any(axis=0))
        if self.design_root is not None:  # which the files of earlier formats lack
            marks[: len(self.schema.variables)] = self.features.fitted
        return marks

    @cached_property
    def prediction_map(self) -> tuple[Floats, Floats]:
        """Like `score_map`, for the outcome's posterior mean."""
        slopes, offsets, _ = self.equation
        return slopes.mean(axis=(0, 1))[:, None], offsets.mean(axis=(0, 1))[:, None]

    @property
    def intercepts(self) -> Floats:
        """Each draw's intercept: zero if the mean is fixed there, and NaN if it is unknown."""
        if self.schema.center and self.record.has_mean:
            return self.equation.offsets[..., 0]
        return np.full_like(self.equation.residual_variance, 0.0 if self.record.has_mean else np.nan)

    @property
    def outcome_variances(self) -> Floats:
        """Each draw's noise variance of the outcome, in the units of the `outcome_variance` parameter."""
        assert self.tuning is not None
        noise = self.posterior.uniquenesses[..., -1] * self.posterior.scale[..., -1] ** 2
        return np.asarray(noise / self.tuning.unit)

    def by_column(self, slopes: Floats, offsets: Floats) -> Floats:
        """Lay out a regression's coefficients, on the last axis, like the columns of X."""
        result, first = np.zeros((*slopes.shape[:-1], len(self.schema.columns))), int(self.schema.center)
        result[..., self.schema.positions] = slopes
        offsets = np.where(self.estimated[slopes.shape[-1] :], offsets, np.nan)
        for coding in self.schema.covariate_codings:
            terms = offsets[..., first : first + len(coding.terms)]
            result[..., coding.position] = terms.sum(axis=-1) if len(coding.terms) < 2 else np.nan
            first += len(coding.terms)
        return result

    @cached_property
    def reconstruction(self) -> Floats:
        """The regression (factors, variables) of the variables' common parts on the mean scores.

        It is the mean loadings where the axes are certain. Where they are not, as with equal eigenvalues, averaging
        shrinks both scores and loadings, and their product would shrink the reconstruction twice over.
        """
        weights, draws = self.score_map[0], whiten(self.features.spaced(1000))
        signal = weights.T @ draws.loadings
        variance = (signal @ signal.mT).mean(axis=0) + weights.T * draws.noise.mean(axis=0) @ weights
        return np.asarray(np.linalg.lstsq(variance, (signal @ draws.loadings.mT).mean(axis=0))[0])
