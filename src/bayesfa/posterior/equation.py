"""The regression that each draw of a joint factor model implies."""

from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.model.rows import regression
from bayesfa.posterior.posterior import Posterior


class Equation(NamedTuple):
    """Arrays whose first two axes are (chain, draw), in the data's units."""

    slopes: Floats  # (variable,)
    offsets: Floats  # (term,)
    residual_variance: Floats

    @property
    def coefficients(self) -> Floats:
        """The slopes followed by the offsets."""
        return np.concatenate([self.slopes, self.offsets], axis=-1)

    def shifted(self, shift: Floats) -> "Equation":
        """Return the equation with an amount added to each of the `coefficients`."""
        slopes, offsets = np.split(shift, [self.slopes.shape[-1]])
        return Equation(self.slopes + slopes, self.offsets + offsets, self.residual_variance)


def implied_equation(posterior: Posterior, binary: bool = False) -> Equation:
    """Return the regression of the last variable on the others and on the design; a probit if it is `binary`."""
    parts = zip(*(regression(block) for block in posterior.blocks()), strict=True)
    arrays = (np.concatenate(own) for own in parts)
    equation = Equation(*(own.reshape(*posterior.loadings.shape[:2], *own.shape[1:]) for own in arrays))
    if not binary:
        return equation
    equation.offsets[..., 0] -= posterior.thresholds[..., -1]
    sd = np.sqrt(equation.residual_variance)[..., None]
    return Equation(equation.slopes / sd, equation.offsets / sd, np.ones_like(equation.residual_variance))
