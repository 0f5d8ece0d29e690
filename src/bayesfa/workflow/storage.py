"""A fit as one netCDF file. docs/saved-fits.md describes the format."""

import json
import platform
import sys
import zlib
from collections.abc import Callable
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import h5netcdf
import h5py
import numpy as np
from numpy.typing import NDArray

from bayesfa.atomic import DeferringFile, atomic
from bayesfa.data.schema import Schema
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.posterior.diagnostics import Diagnostics
from bayesfa.posterior.posterior import Posterior
from bayesfa.samplers.draws import Run
from bayesfa.samplers.saturated import Saturated
from bayesfa.workflow.datatree import labelled_draws
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.influence import Influence
from bayesfa.workflow.migration import from_format_1, from_format_2
from bayesfa.workflow.record import Record
from bayesfa.workflow.targeting.selection import Tuning
from bayesfa.workflow.targeting.unshrunk import Unshrunk

FORMAT = 3

Result = TypeVar("Result")

# The records of a `Fit`. Their arrays are saved as "run.elbo" and so on, and the rest in the description.
_RECORDS: dict[str, Callable[..., Any]] = {
    "record": Record,
    "diagnostics": Diagnostics,
    "run": Run,
    "saturated": Saturated,
    "tuning": Tuning,
    "unshrunk": Unshrunk,
    "influence": Influence,
    "solution": Solution.restore,
}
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
    "scale": ("feature",),
    "coefficients": ("term", "feature"),
    "thresholds": ("cut",),
    "correlations": ("factor", "other_factor"),
}


def write_fit(fit: Fit, description: dict[str, Any], path: str | PathLike[str]) -> None:
    """Write a fit, with what else there is to describe. An earlier file at `path` stays whole until the new one is."""
    description = description | {"schema": fit.schema.to_dict()}
    loose = {name: value for name, value in vars(fit).items() if name in Fit.__dataclass_fields__}
    for part in _RECORDS:
        if loose[part] is not None:
            own = asdict(loose[part])
            description[part] = {
                name: value for name, value in own.items() if not isinstance(value, np.ndarray)
            }
            loose |= {f"{part}.{name}": value for name, value in own.items()}
    text = json.dumps(description, default=lambda value: value.tolist())
    with (
        atomic(path) as temporary,
        DeferringFile(temporary, "w+") as stream,
        h5netcdf.File(stream, "w") as file,
    ):
        file.attrs.update(bayesfa_format=FORMAT, seed=str(fit.record.seed), versions=json.dumps(_versions()))
        file.attrs.update(description=text, description_crc32=zlib.crc32(text.encode()))
        _write_tree(file, fit)
        state, arrays = file.create_group("state"), file.create_group("arrays")
        for name, axes in _AXES.items():
            # A confirmatory model's posterior follows from its solution.
            if (draws := getattr(fit.posterior, name)) is not None and fit.solution is None:
                draws = draws[:, :, len(fit.schema.variables) :] if name in _SHARED else draws
                _write(state, name, ("chain", "draw", *axes), draws)
        for name, values in loose.items():
            if isinstance(values, np.ndarray):
                _write(arrays, name, tuple(f"{name}_axis{i}" for i in range(values.ndim)), values)


def read_fit(path: str | PathLike[str], use: Callable[[Fit, dict[str, Any]], Result]) -> Result:
    """Return what `use` makes of a saved fit and its description. Any failure is put down to the file."""
    path = Path(path).expanduser()
    with path.open("rb") as stream:
        start = stream.read(len(_SIGNATURE))
    foreign = ValueError(f"{path} is not a saved bayesfa fit. `bayesfa fit` writes one as fit.nc.")
    if not _SIGNATURE.startswith(start):
        raise foreign
    try:
        with h5py.File(path, "r", locking=False) as file:
            version = int(file.attrs["bayesfa_format"].item()) if "bayesfa_format" in file.attrs else None
            if version is not None and 1 <= version <= FORMAT:
                return use(*_read(file, version))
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


def _write_tree(file: Any, fit: Fit) -> None:
    for part, variables in labelled_draws(fit).items():
        group = file.create_group(part)
        for name, (axes, values) in variables.items():
            if name not in _DERIVED or fit.features.loadings.size <= _MOST_DERIVED:
                _write(group, name, axes, values)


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


def _read(file: Any, version: int) -> tuple[Fit, dict[str, Any]]:
    text = file.attrs["description"]
    text = text.encode() if isinstance(text, str) else bytes(text)
    if zlib.crc32(text) != file.attrs["description_crc32"].item():
        raise ValueError("its description fails the checksum")
    description = json.loads(text)
    schema = Schema.from_dict(description["schema"])
    posterior = None if "solution" in description else _read_posterior(file, schema)
    # netCDF keeps each axis as a dataset too.
    arrays = {name: values[()] for name, values in file["arrays"].items() if not values.is_scale}
    if version == 1 and posterior is not None:
        from_format_1(description, arrays, posterior)
    if version == 2:
        from_format_2(description)
    description["diagnostics"]["listed"] = list(map(tuple, description["diagnostics"]["listed"]))
    fields: dict[str, Any] = {name: values for name, values in arrays.items() if "." not in name}
    for part, kind in _RECORDS.items():
        if part in description:
            own = {
                name.removeprefix(f"{part}."): values
                for name, values in arrays.items()
                if name.startswith(f"{part}.")
            }
            fields[part] = kind(**description[part], **own)
    return Fit(schema, posterior or fields["solution"].posterior, **fields), description


def _read_posterior(file: Any, schema: Schema) -> Posterior:
    stored = {name: _read_draws(file, name) for name in _AXES if name in file["state"]}
    statistics = file.get("sample_stats", {})
    stored |= {
        name: statistics[name][()].astype(kind)
        for name, kind in (("lp", float), ("diverging", bool))
        if name in statistics
    }
    posterior = Posterior(**stored)
    shape = (*posterior.loadings.shape[:2], len(schema.levels))
    if posterior.loadings.shape[:3] != shape or posterior.scale.shape != shape:
        raise ValueError("its draws do not match its variables")
    return posterior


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
