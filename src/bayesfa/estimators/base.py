"""What all the estimators share: their parameters become a request, and the workflow does the rest."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from bayesfa.data.roles import Roles
from bayesfa.estimators.row_methods import RowMethods
from bayesfa.estimators.settings import Preset, resolve
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.fitting import fit_model
from bayesfa.workflow.renaming import rename_factors
from bayesfa.workflow.request import Data, Request


class FactorModel(RowMethods, BaseEstimator):  # type: ignore[misc]
    """A subclass reduces its data, and hands them to `_fit_data`."""

    _preset: ClassVar[Preset]

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchecked and under their own names, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn. `missing` and `keep_codes` also apply to a fitted model's new rows."""
        super().set_params(**params)
        if hasattr(self, "_fit") and params.keys() & {"missing", "keep_codes"}:
            given = self.get_params(deep=False)
            with suppress(ValueError):  # they may be meant for the columns of the next fit, which checks them
                schema = self._fit.schema.with_codes(given["missing"], given["keep_codes"])
                self._fit = replace(self._fit, schema=schema)
        return self

    def rename_factors(self, mapping: Mapping[str, str], reverse: str | Iterable[str] = ()) -> Self:
        """Return a copy of the fit whose factors have new names, and come in the mapping's order before any others.

        The factors in `reverse`, by their new names or their old, point the other way: their loadings, correlations
        and scores change sign. Fitting again forgets all this. A confirmatory model takes only the names, since its
        text sets the order and the directions.
        """
        return copy(self)._adopt(rename_factors(self.fit_, mapping, reverse))

    def _settings(self, streamed: bool = False) -> tuple[Request, Roles]:
        given = self.get_params(deep=False)
        request = resolve(given, self._preset)
        roles = Roles(**{name: given[name] for name in Roles.__dataclass_fields__ if name in given})
        roles = replace(roles, drops_derived=not request.spec.noise.pooled, observed=not self._preset.likert)
        if streamed and roles.survey is not None:
            raise ValueError(
                "A survey design needs the rows themselves, in memory, and not a stream of them."
            )
        if self._preset.likert and request.method.fits_ordinal:
            return request, replace(roles, detected_levels=7)
        return request, replace(roles, ordinal=None) if streamed and roles.detects_ordinal else roles

    def _fit_data(self, data: Data, request: Request, frame: Any = None) -> Self:
        return self._adopt_labelled(fit_model(data, request), frame)

    def _adopt_labelled(self, fit: Fit, frame: Any) -> Self:
        """Keep the labels that a pandas frame's `attrs["labels"]` gives the columns and the outcome."""
        given = frame.attrs.get("labels") if isinstance(frame, pd.DataFrame) else None
        if isinstance(given, Mapping):
            names = [name for name in [*fit.schema.columns, fit.schema.outcome] if name and given.get(name)]
            fit = replace(fit, record=replace(fit.record, labels={name: str(given[name]) for name in names}))
        return self._adopt(fit)

    def _adopt(self, fit: Fit) -> Self:
        """Become the fitted estimator."""
        self._fit, self.n_features_in_ = fit, len(fit.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if fit.schema.named:
            self.feature_names_in_ = np.array(fit.schema.columns, dtype=object)
        return self
