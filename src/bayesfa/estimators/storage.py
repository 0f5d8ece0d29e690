"""A fitted estimator as one netCDF file. docs/saved-fits.md describes the format."""

import json
import platform
import sys
import zlib
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
from numpy.typing import NDArray

from bayesfa.atomic import atomic
from bayesfa.data.schema import Schema
from bayesfa.estimators.serialization import ESTIMATORS, describe_estimator, from_plain
from bayesfa.posterior.diagnostics import Diagnostics
from bayesfa.posterior.posterior import Posterior
from bayesfa.workflow.datatree import to_datatree
from bayesfa.workflow.fit import Fit, Record

FORMAT = 1

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_LIBRARIES = ("bayesfa", "numpy", "scipy", "numba", "pandas", "sklearn", "nutpie", "h5netcdf")
_BLOCK_BYTES = 1 << 22
_DERIVED = ("structure", "components")
_MOST_DERIVED = 250_000  # loadings, past which arrays of their size aren't worth the space

# The `posterior` group has these fields of a `Posterior`, under these names, for all variables but an outcome.
_SHARED = {"loadings": "loadings", "uniquenesses": "uniquenesses", "included": "inclusion_probabilities"}
_AXES = {
    "loadings": ("outcome", "factor"),
    "uniquenesses": ("outcome",),
    "included": ("outcome", "factor"),
    "scale": ("variable",),
    "coefficients": ("term", "variable"),
    "thresholds": ("cut",),
    "correlations": ("factor", "other_factor"),
}


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted estimator. An earlier file at `path` stays whole until the new one is."""
    fit = model.fit_
    description = {
        "estimator": describe_estimator(model),
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        "schema": fit.schema.to_dict(),
        "record": asdict(fit.record),
        "diagnostics": asdict(fit.diagnostics),
    }
    text = json.dumps(description, default=lambda value: value.tolist())
    with atomic(path) as temporary, h5netcdf.File(temporary, "w") as file:
        file.attrs.update(bayesfa_format=FORMAT, seed=str(fit.record.seed), versions=json.dumps(_versions()))
        file.attrs.update(description=text, description_crc32=zlib.crc32(text.encode()))
        _write_posterior(file.create_group("posterior"), fit)
        state, arrays = file.create_group("state"), file.create_group("arrays")
        for name, axes in _AXES.items():
            if (draws := getattr(fit.posterior, name)) is not None:
                draws = draws[:, :, len(fit.schema.variables) :] if name in _SHARED else draws
                _write(state, name, ("chain", "draw", *axes), draws)
        for name, values in fit.arrays.items():
            _write(arrays, name, tuple(f"{name}_axis{i}" for i in range(values.ndim)), values)


def load(path: str | PathLike[str]) -> Any:
    """Return the fitted estimator that `save` wrote. Nothing in the file is run, and it is closed afterwards.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a saved fit, or from a newer format.
    """
    path = Path(path).expanduser()
    with path.open("rb") as stream:
        start = stream.read(len(_SIGNATURE))
    foreign = ValueError(f"{path} is not a saved bayesfa fit. `bayesfa fit` writes one as fit.nc.")
    if not _SIGNATURE.startswith(start):
        raise foreign
    try:
        with h5py.File(path, "r", locking=False) as file:
            version = int(file.attrs["bayesfa_format"].item()) if "bayesfa_format" in file.attrs else None
            if version == FORMAT:
                return _read_model(file)
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        short = "truncated file" in str(error) or path.stat().st_size < 512
        cause = "truncated: its end is missing" if short else f"damaged ({error})"
        raise ValueError(f"{path} is {cause}. Copy it again, or repeat the fit.") from error
    if version is None or version < FORMAT:
        raise foreign
    raise ValueError(
        f"{path} was saved in a newer format ({version}) than this bayesfa reads ({FORMAT}). Upgrade bayesfa."
    )


def _versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if sys.modules.get(name)}
    return {"python": platform.python_version(), **loaded}


def _write_posterior(group: Any, fit: Fit) -> None:
    variables = to_datatree(fit)["posterior"].variables
    for name, variable in variables.items():
        if name not in _DERIVED or fit.features.loadings.size <= _MOST_DERIVED:
            _write(group, str(name), tuple(map(str, variable.dims)), variable.values)


def _write(group: Any, name: str, axes: tuple[str, ...], values: NDArray[Any]) -> None:
    for axis, size in zip(axes, values.shape, strict=True):
        if axis not in group.dimensions:
            group.dimensions[axis] = size
    if values.dtype.kind in "UO":
        group.create_variable(name, axes, h5py.string_dtype(), data=values.astype(object))
        return
    values = values.view(np.int8) if values.dtype == bool else values
    if values.ndim < 2 or not values.size:
        checked = bool(values.ndim and values.size) and name not in axes
        group.create_variable(name, axes, values.dtype, data=values, fletcher32=checked)
        return
    # Block by block, since a view would otherwise be copied whole. Each block gets a checksum.
    blocks = -(-values[0].nbytes // _BLOCK_BYTES)
    step = -(-values.shape[1] // blocks)
    rows = 1 if values.ndim > 2 else int(np.clip(_BLOCK_BYTES // values[0].nbytes, 1, len(values)))
    chunks = (rows, step, *values.shape[2:])
    variable = group.create_variable(name, axes, values.dtype, chunks=chunks, fletcher32=True)
    for i in range(0, len(values), rows):
        for j in range(0, values.shape[1], step):
            variable[i : i + rows, j : j + step] = values[i : i + rows, j : j + step]


def _read_model(file: Any) -> Any:
    text = file.attrs["description"]
    text = text.encode() if isinstance(text, str) else bytes(text)
    if zlib.crc32(text) != file.attrs["description_crc32"].item():
        raise ValueError("its description fails the checksum")
    description = json.loads(text)
    if description["estimator"]["class"] not in ESTIMATORS:
        raise ValueError("it names no estimator")
    schema, checks = Schema.from_dict(description["schema"]), description["diagnostics"]
    stored = {name: _read_draws(file, name) for name in _AXES if name in file["state"]}
    posterior = Posterior(**stored)
    shape = (*posterior.loadings.shape[:2], len(schema.levels))
    if posterior.loadings.shape[:3] != shape or posterior.scale.shape != shape:
        raise ValueError("its draws do not match its variables")
    diagnostics = Diagnostics(**(checks | {"listed": [tuple(row) for row in checks["listed"]]}))
    # netCDF keeps each axis as a dataset too.
    arrays = {name: values[()] for name, values in file["arrays"].items() if not values.is_scale}
    model = from_plain(description["estimator"])
    model._adopt(Fit(schema, posterior, diagnostics, Record(**description["record"]), arrays))
    return model.set_output(transform=description["output"])


def _read_draws(file: Any, name: str) -> Any:
    """Return one field of the `Posterior`, with any outcome put back behind the other variables."""
    own = file["state"][name]
    if name not in _SHARED:
        return own[()]
    shared = file["posterior"][_SHARED[name]]
    chains, draws, variables, *factors = shared.shape
    result = np.empty((chains, draws, variables + own.shape[2], *factors), shared.dtype)
    if shared.size:
        shared.read_direct(result, dest_sel=np.s_[:, :, :variables])
    result[:, :, variables:] = own[()]
    return result.view(bool) if name == "included" else result
