"""Whether the means and covariances determine the parameters. If not, a fit would just return their prior."""

from dataclasses import replace

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.coordinates import Coordinates, Units, lay_out
from bayesfa.model.confirmatory.information import Information
from bayesfa.model.confirmatory.moments import elements, imply
from bayesfa.model.confirmatory.table import COVARIANCE, FIXED, PATH, ParameterTable
from bayesfa.model.confirmatory.tokens import ModelError
from bayesfa.wording import counted, joined

_SINGULAR = 1e-11


def stated(table: ParameterTable) -> ParameterTable:
    """Return the table with the loadings that the model leaves out at zero."""
    parameter = np.where(table.cross, FIXED, table.parameter)
    return replace(table, parameter=parameter, value=np.where(table.cross, 0.0, table.value))


def check_identified(table: ParameterTable) -> None:
    """Refuse a model whose information is singular at a generic point, and so almost everywhere."""
    table = stated(table)
    # Fixed values are in the data's units, and only their being zero or equal matters here.
    sizes, rank = np.unique(np.abs(np.nan_to_num(table.value)), return_inverse=True)
    generic = np.sign(table.value) * (0.5 + 0.5 * (rank + 1) / len(sizes))
    generic *= np.where(table.variance, 1.0, np.where(table.kind == COVARIANCE, 0.1, 0.5))
    coordinates = lay_out(replace(table, value=generic), Units.plain(table))
    null = _null_directions(_generic_information(coordinates))
    if not null.shape[1]:
        return
    loose = np.append(np.abs(null).max(axis=1) > 1e-5, False)[coordinates.index]
    names = dict.fromkeys(table.spell(int(entry)) for entry in np.flatnonzero(loose))
    raise ModelError(
        f"The model is not identified: the data can't determine {joined(names)}. "
        f"It needs {counted(null.shape[1], 'more constraint')} among these. The usual causes are a factor with "
        "no fixed loading or variance, one with two items that is unrelated to the others, and a bifactor "
        "model without orthogonal factors."
    )


def _generic_information(coordinates: Coordinates) -> Information:
    table = coordinates.table
    rng = np.random.default_rng(0)
    incoming = np.bincount(table.row[(table.kind == PATH) & (table.value != 0.0)], minlength=table.n_nodes)
    size = np.where(table.kind == PATH, 0.7 * table.n_groups / np.maximum(incoming[table.row], 1), 1.0)
    size = np.where(table.kind == COVARIANCE, np.where(table.variance, 1.0, 0.2), size)
    position = coordinates.nearest(size) * rng.uniform(0.5, 1.0, coordinates.size)
    values, information, which = coordinates.values(position), Information.zeros(coordinates), elements(table)
    for group in range(table.n_groups):
        total = table.total[table.entries(group)]
        implied = imply(table, values[table.entries(group)], total)
        # Any positive definite weight gives the Jacobian's rank, and this point's covariance may not be one.
        implied = replace(implied, weight=np.eye(len(table.variables)))
        information.add_group(
            group, implied.information(which, which, np.eye(len(table.terms))), implied, total
        )
    return information


def _null_directions(information: Information) -> Floats:
    """Return, as columns, the directions in which the coordinates can move unnoticed."""
    size, first = information.coordinates.size, len(information.own)
    directions, slopes, remainder = [], [], information.shared[first:].copy()
    for start, (block, columns) in zip(information.coordinates.bounds, information.blocks(), strict=False):
        values, vectors = np.linalg.eigh(block)
        kept = values > _SINGULAR
        directions.append(np.pad(vectors[:, ~kept], ((start, size - start - len(block)), (0, 0))))
        slopes.append(vectors[:, kept] / values[kept] @ (vectors[:, kept].T @ columns))
        remainder -= columns.T @ slopes[-1]
    values, vectors = np.linalg.eigh(remainder)
    shared = vectors[:, values <= _SINGULAR * information.coordinates.table.n_groups]
    return np.hstack([*directions, np.vstack([-np.vstack(slopes) @ shared, shared])])
