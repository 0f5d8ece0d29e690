"""The log posterior density of a position, and its gradient."""

import math
from typing import NamedTuple

import numpy as np

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.kernels.jit import entry, inlined, kernel
from bayesfa.model.confirmatory.coordinates import Coordinates
from bayesfa.model.confirmatory.priors import Priors, Shrinkage
from bayesfa.model.confirmatory.table import COVARIANCE, PATH, ParameterTable
from bayesfa.samplers.confirmatory.likelihood import (
    INSIDE,
    Matrices,
    Scratch,
    find_wall,
    invert_covariances,
    log_likelihood,
    new_matrices,
    new_scratch,
    padded,
    wall_slopes,
    write_precision,
)

# The rows of a point.
POSITION, GRADIENT, VALUES, FORCE, MOMENTUM = range(5)
# The rows of `Density.shrunk_state`.
PRECISION, INCLUSION = range(2)
DIFFERENCES = 1  # the second family, after the cross-loadings
_SCALE, _LEARNS_SCALE, SPIKE, _DF, _INCLUSION, _LEARNS_INCLUSION = range(len(Shrinkage._fields))
_FAR = 1e12  # past this, overflow could leave a NaN in the work space


class Density(NamedTuple):
    """A model, its priors and its data, as arrays."""

    places: Ints  # (2, a group's entry): where it is in `Matrices.flat`, and its mirror image
    coordinate: Ints  # (entry,)
    affine: Floats  # (3, entry): offset, slope, and its prior's rate
    total: Bools  # (group, node)
    order: Ints
    linked: Ints
    precision: Floats  # (coordinate,)
    shrinkages: Floats  # (2, field of a `Shrinkage`)
    families: Ints  # (2, 3): the range of each one's members, and its first learned coordinate
    members: Ints  # (2, member): a coordinate, and its centre
    shrunk_state: Floats  # (2, member): given the last position
    design_roots: Floats  # (group, term, term)
    variable_roots: Floats  # (group, row of the root, variable)
    matrices: Matrices
    slopes: Matrices
    scratch: Scratch


def new_density(
    coordinates: Coordinates, priors: Priors, total: Bools, products: Floats, final: bool
) -> Density:
    """Return the posterior given each group's cross-products. The variances marked `total` are whole ones.

    If the products are `final`, never to be replaced, their roots have no more rows than their rank needs.
    """
    table = coordinates.table
    pairs = (table.kind == COVARIANCE) & ~table.variance & table.on_variable
    linked = np.unique(np.r_[table.row[pairs], table.column[pairs]])
    p, k, q = len(table.variables), len(table.factors), len(table.terms)
    rows = q + (min(p, np.linalg.matrix_rank(products, hermitian=True).max()) if final else p)
    whole = np.zeros((table.n_groups, table.n_nodes), bool)
    whole[table.group[total], table.row[total]] = True
    both = priors.families
    ends = np.cumsum([0, *(len(shrunk.members) for shrunk in both)])
    density = Density(
        _places(table, linked),
        coordinates.index,
        np.array([coordinates.offset, coordinates.slope, priors.rate]),
        *(whole, table.factor_order - p, linked, priors.precision),
        np.array([shrunk.prior for shrunk in both], float),
        np.array([[ends[i], ends[i + 1], shrunk.first] for i, shrunk in enumerate(both)], np.intp),
        np.hstack([[shrunk.members, shrunk.centres] for shrunk in both]),
        np.zeros((2, ends[-1])),
        *(np.zeros((table.n_groups, q, q)), np.zeros((table.n_groups, rows, p))),
        *(new_matrices(p, k, q, len(linked)), new_matrices(p, k, q, len(linked))),
        new_scratch(p, k, q, len(linked), rows),
    )
    set_products(density, products)
    return density


def copy_density(density: Density) -> Density:
    """Return the same density, with work space and data of its own."""
    p, k, q, linked = (
        density.matrices.n_variables,
        len(density.order),
        density.design_roots.shape[1],
        len(density.linked),
    )
    return density._replace(
        shrunk_state=density.shrunk_state.copy(),
        design_roots=density.design_roots.copy(),
        variable_roots=density.variable_roots.copy(),
        matrices=new_matrices(p, k, q, linked),
        slopes=new_matrices(p, k, q, linked),
        scratch=new_scratch(p, k, q, linked, density.variable_roots.shape[1]),
    )


def set_products(density: Density, products: Floats) -> None:
    """Replace the groups' cross-products of [design, variables]."""
    q, rows = density.design_roots.shape[1], density.variable_roots.shape[1]
    # The ridge admits fewer rows than columns.
    ridged = products + 1e-11 * products[:, :1, :1] * np.eye(products.shape[1])
    roots = np.linalg.cholesky(ridged).mT
    if rows < products.shape[1]:
        _, sizes, axes = np.linalg.svd(roots[:, q:, q:])
        roots[:, q:, q:] = sizes[..., None] * axes
    density.design_roots[:], density.variable_roots[:] = roots[:, :q, :q], roots[:, :rows, q:]


def new_point(density: Density) -> Floats:
    """Return room for a position, the gradient and the entries' working values there, and a trajectory's state."""
    return np.zeros(padded((5, max(len(density.coordinate), len(density.precision)))))


def _places(table: ParameterTable, linked: Ints) -> Ints:
    p = len(table.variables)
    at = new_matrices(p, len(table.factors), len(table.terms), len(linked))
    at.flat[:] = np.arange(len(at.flat))
    rank = {variable: a for a, variable in enumerate(linked)}

    def place(kind: int, row: int, column: int) -> tuple[float, float]:
        if kind == PATH:
            return at.loadings[column - p, row] if row < p else at.paths[row - p, column - p], at.flat[-1]
        if kind != COVARIANCE:
            return at.variable_means[column, row] if row < p else at.factor_means[column, row - p], at.flat[
                -1
            ]
        if row == column:
            return at.variances[0, row] if row < p else at.disturbances[row - p, row - p], at.flat[-1]
        matrix, a, b = (
            (at.covariances, rank[row], rank[column]) if row < p else (at.disturbances, row - p, column - p)
        )
        return matrix[a, b], matrix[b, a]

    first = table.entries(0)
    return np.array(
        list(map(place, table.kind[first], table.row[first], table.column[first])), np.intp
    ).T.copy()


@inlined
def _student(x: float, scale: float, df: float) -> tuple[float, float]:
    """Return the log density of Student's t or the normal, less its constant, and the expected precision."""
    ratio = (x / scale) ** 2
    if math.isinf(df):
        return -0.5 * ratio, 1.0 / scale**2
    return -0.5 * (df + 1.0) * math.log1p(ratio / df), (df + 1.0) / ((df + ratio) * scale**2)


@kernel
def mixture(x: float, prior: Floats, scale: float, inclusion: float) -> tuple[float, float, float]:
    """Return a member's log prior less log(inclusion / scale), its expected precision, and its chance of the slab."""
    in_slab, precision = _student(x, scale, prior[_DF])
    if prior[SPIKE] == 1.0:
        return in_slab, precision, 1.0
    in_spike, tighter = _student(x, prior[SPIKE] * scale, prior[_DF])
    chance = 1.0 / (1.0 + math.exp(in_spike - in_slab) * (1.0 - inclusion) / (inclusion * prior[SPIKE]))
    return in_slab - math.log(chance), chance * precision + (1.0 - chance) * tighter, chance


@inlined
def difference(density: Density, member: int, point: Floats) -> float:
    """Return how far a shrunk member is from its centre."""
    own, centre = density.members[0, member], density.members[1, member]
    return float(point[POSITION, own] - (point[POSITION, centre] if centre >= 0 else 0.0))


@inlined
def learned_values(density: Density, family: int, point: Floats) -> tuple[float, float]:
    """Return a family's scale and inclusion probability."""
    prior, first = density.shrinkages[family], density.families[family, 2]
    scale, inclusion = prior[_SCALE], prior[_INCLUSION]
    if prior[_LEARNS_SCALE]:
        scale = math.exp(point[POSITION, first])
    if prior[_LEARNS_INCLUSION]:
        inclusion = 1.0 / (1.0 + math.exp(-point[POSITION, first + int(prior[_LEARNS_SCALE])]))
    return scale, inclusion


@kernel
def _shrinkage(density: Density, family: int, point: Floats) -> float:
    """Return the log prior of one family's members, with their indicators summed out, and add its gradient."""
    prior, begin, end = density.shrinkages[family], density.families[family, 0], density.families[family, 1]
    scale, inclusion = learned_values(density, family, point)
    height, squares, included = (end - begin) * math.log(inclusion / scale), 0.0, 0.0
    for member in range(begin, end):
        x = difference(density, member, point)
        own_height, precision, chance = mixture(x, prior, scale, inclusion)
        height, squares, included = height + own_height, squares + precision * x * x, included + chance
        density.shrunk_state[PRECISION, member], density.shrunk_state[INCLUSION, member] = precision, chance
        point[GRADIENT, density.members[0, member]] -= precision * x
        if density.members[1, member] >= 0:
            point[GRADIENT, density.members[1, member]] += precision * x
    own, count = density.families[family, 2], end - begin + 2.0
    if prior[_LEARNS_SCALE]:
        height -= 2.0 * math.log(scale) + (prior[_SCALE] / scale) ** 2
        point[GRADIENT, own] += squares + 2.0 * (prior[_SCALE] / scale) ** 2 - count
    if prior[_LEARNS_INCLUSION]:
        height += math.log(inclusion * (1.0 - inclusion))
        point[GRADIENT, own + int(prior[_LEARNS_SCALE])] += included + 1.0 - count * inclusion
    return float(height)


@kernel
def _load_group(density: Density, group: int, point: Floats) -> int:
    """Fill the matrices with a group's entries and clear the slopes. Return the wall crossed, or INSIDE."""
    places, index, affine, flat = density.places, density.coordinate, density.affine, density.matrices.flat
    for i in range(len(flat)):
        density.slopes.flat[i] = 0.0
    for i in range(places.shape[1]):
        e = group * places.shape[1] + i
        value = affine[0, e] + (affine[1, e] * point[POSITION, index[e]] if index[e] >= 0 else 0.0)
        flat[places[0, i]] = flat[places[1, i]] = value
    return find_wall(density.matrices, density.total[group], density.order, density.linked, density.scratch)


@inlined
def _add_slopes(density: Density, group: int, point: Floats) -> None:
    places, slopes = density.places, density.slopes.flat
    for i in range(places.shape[1]):
        e = group * places.shape[1] + i
        if density.coordinate[e] >= 0:
            point[GRADIENT, density.coordinate[e]] += density.affine[1, e] * (
                slopes[places[0, i]] + slopes[places[1, i]]
            )


@inlined
def _group_likelihood(density: Density, group: int, barrier: float) -> float:
    return log_likelihood(
        density.matrices,
        density.slopes,
        density.design_roots[group],
        density.variable_roots[group],
        barrier,
        density.total[group],
        density.order,
        density.linked,
        density.scratch,
    )


@kernel
def write_row_model(
    density: Density, group: int, point: Floats, means: Floats, diagonal: Floats, root: Floats
) -> None:
    """Write a group's mean coefficients (variable, term), and its precision as diag(diagonal) - root' root."""
    _load_group(density, group, point)
    _group_likelihood(density, group, 0.0)
    write_precision(density.linked, density.scratch, diagonal, root)
    for j in range(means.shape[0]):
        for term in range(means.shape[1]):
            means[j, term] = density.scratch.variable_means[0, term, j]


@kernel
def wall_normal(density: Density, point: Floats, wall: int) -> None:
    """Replace the gradient at a point inside the support by a direction at right angles to a wall."""
    group, node = divmod(wall, density.total.shape[1])
    _load_group(density, group, point)
    invert_covariances(density.matrices, density.linked, density.scratch)
    total = density.total[group]
    wall_slopes(density.matrices, density.slopes, node, total, density.order, density.linked, density.scratch)
    for i in range(len(density.precision)):
        point[GRADIENT, i] = 0.0
    _add_slopes(density, group, point)


@entry
def log_posterior(density: Density, point: Floats, barrier: float) -> tuple[float, int]:
    """Return the log density at a point's position, and fill in its gradient and values.

    Outside the support it is -inf, and comes with the wall, numbered through the groups. `barrier` is the power
    of a further factor det(S), which keeps a search for the mode off the walls.
    """
    places, rates, size, height = density.places, density.affine[2], density.places.shape[1], 0.0
    for i in range(len(density.precision)):
        point[GRADIENT, i] = -density.precision[i] * point[POSITION, i]
        height += 0.5 * point[GRADIENT, i] * point[POSITION, i]
    for i in range(len(density.precision)):
        if not abs(point[POSITION, i]) < _FAR:
            return -math.inf, 0
    for group in range(len(density.total)):
        wall = _load_group(density, group, point)
        if wall != INSIDE:
            return -math.inf, group * density.total.shape[1] + wall
        for i in range(size):
            e = group * size + i
            point[VALUES, e], density.slopes.flat[places[0, i]] = (
                density.matrices.flat[places[0, i]],
                -rates[e],
            )
            height -= rates[e] * point[VALUES, e]
        height += _group_likelihood(density, group, barrier)
        _add_slopes(density, group, point)
    for family in range(len(density.families)):
        if density.families[family, 1] > density.families[family, 0]:
            height += _shrinkage(density, family, point)
    return height, INSIDE
