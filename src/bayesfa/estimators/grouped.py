"""An estimator's results where the rows may be in groups, each with a factor model of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.estimators.base import FactorModel
from bayesfa.estimators.settings import check_count


def _for_each_group(name: str) -> Any:
    """Return a result of `FactorModel` that joins the groups' own: frames under their labels, arrays in a stack."""
    inherited = getattr(FactorModel, name)
    compute: Callable[..., Any] = getattr(inherited, "fget", inherited)

    def joined(self: "GroupedMethods", *arguments: Any, **options: Any) -> Any:
        grouping = self.fit_.schema.grouping
        parts = [compute(model, *arguments, **options) for model in self._group_models]
        if grouping is None:
            return parts[0]
        if isinstance(parts[0], np.ndarray):
            return np.stack(parts)
        return pd.concat(parts, keys=grouping.labels, names=["group"])

    joined.__name__, joined.__doc__ = name, f"{compute.__doc__} With groups, there is one for each."
    return property(joined) if isinstance(inherited, property) else joined


class GroupedMethods(FactorModel):
    """Rows are scored by their own group's model, on the first group's scale."""

    loadings_ = _for_each_group("loadings_")
    structure_ = _for_each_group("structure_")
    inclusion_probabilities_ = _for_each_group("inclusion_probabilities_")
    factor_correlations_ = _for_each_group("factor_correlations_")
    communalities_ = _for_each_group("communalities_")
    uniquenesses_ = _for_each_group("uniquenesses_")
    explained_variance_ratio_ = _for_each_group("explained_variance_ratio_")
    thresholds_ = _for_each_group("thresholds_")
    components_ = _for_each_group("components_")
    noise_variance_ = _for_each_group("noise_variance_")
    mean_ = _for_each_group("mean_")
    get_covariance = _for_each_group("get_covariance")
    get_precision = _for_each_group("get_precision")
    residual_correlations_ = _for_each_group("residual_correlations_")
    reliability = _for_each_group("reliability")

    @property
    def _group_models(self) -> list[FactorModel]:
        models = [FactorModel()._adopt(fit) for fit in self.fit_.groups]
        for model in models:
            model.n_jobs = self.n_jobs
        return models

    def inverse_transform(self, X: Any) -> Floats:
        """Return the variables' typical values for rows with these scores. It is not for a model with groups."""
        if self.fit_.schema.grouping is not None:
            raise ValueError(
                "Scores don't say which group they are from, so they can't be turned back into rows."
            )
        return super().inverse_transform(X)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draw new rows from the posterior predictive. With groups they are a frame, in the training rows' shares."""
        grouping = self.fit_.schema.grouping
        if grouping is None:
            return super().sample(n_samples, random_state)
        rng, models = self._generator(random_state), self._group_models
        shares = np.array([model.fit_.record.n_samples for model in models]) / self.fit_.record.n_samples
        counts = rng.multinomial(check_count("n_samples", n_samples, 1) or 1, shares)
        parts = [
            pd.DataFrame(model.sample(count, rng), columns=self._variables.tolist()).assign(
                **{grouping.name: label}
            )
            for model, count, label in zip(models, counts, grouping.labels, strict=True)
            if count
        ]
        return pd.concat(parts).sample(frac=1.0, random_state=rng, ignore_index=True)
