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


def implied_equation(posterior: Posterior) -> Equation:
    """Return the regression of the last variable on the others and on the design."""
    parts = zip(*(regression(block) for block in posterior.blocks()), strict=True)
    arrays = (np.concatenate(own) for own in parts)
    return Equation(*(own.reshape(*posterior.loadings.shape[:2], *own.shape[1:]) for own in arrays))
