"""The draws of a run that goes on in rounds. Each is put in its reported form once, and stored once."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesfa.posterior.posterior import Posterior
from bayesfa.samplers.draws import storage_type
from bayesfa.samplers.method import Sampler

_NARROWED = ("loadings", "uniquenesses", "scale")


class Gathering:
    """Named arrays (chain, draw, ...), of all the draws that a sampler still counts."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self._arrays: dict[str, NDArray[Any]] = {}

    def add(self, name: str, new: Any, dtype: Any = None) -> Any:
        """Return an array's earlier draws followed by those of this round."""
        if name in self._arrays and (earlier := self._arrays.pop(name)[:, self._sampler.kept]).shape[1]:
            new = np.concatenate([earlier, new], axis=1, dtype=dtype)
        if new is not None:
            self._arrays[name] = new
        return new

    def add_posterior(self, new: Posterior) -> Posterior:
        """Do the same for a whole posterior. Its draws are as good in any orientation, which `keep` may change."""
        given = ((field.name, getattr(new, field.name)) for field in fields(new))
        arrays = {name: own for name, own in given if isinstance(own, np.ndarray)}
        if "correlations" in self._arrays:
            arrays["correlations"] = np.array(new.factor_correlations)
        earlier = self._arrays["loadings"][:, self._sampler.kept].size if self._arrays else 0
        narrow = storage_type(earlier + new.loadings.size)
        return Posterior(
            **{
                name: self.add(name, arrays.pop(name), narrow if name in _NARROWED else None)
                for name in list(arrays)
            }
        )

    def keep(self, oriented: Posterior) -> None:
        """Replace the posterior's draws by the same ones in another orientation."""
        for name in ("loadings", "correlations", "included"):
            self._arrays.pop(name, None)
            self.add(name, getattr(oriented, name))
