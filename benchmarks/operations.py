"""Measure the time and peak memory of every public operation, each in a fresh process (Linux or macOS).

Every operation runs first on a tiny input, so that compilation isn't timed. A Python figure leaves out
imports and loading the input; a command's figure is the whole process. Peak memory is always the whole
process. "x10" has ten times the rows or, for the wide input, the columns. Fits use the cores available.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Timer

from benchmarks.cases import COMMANDS, PYTHON, REHEARSAL, SHAPES

WORKLOAD = [sys.executable, "-m", "benchmarks.workload"]
COMMAND = [sys.executable, "-m", "bayesfa"]

# How to make each file that an operation may need, by the word that shows the need.
PREPARATIONS = {
    "": "write_data(*shape)",
    r"\b(fa|draws|scores)\b": "FA(k).fit(X).save('fa.nc')",
    r"\bcfa\b": "CFA(model).fit(X).save('cfa.nc')",
    r"\bregression\b": "Regression(outcome_variance='sampled').fit(X, y).save('regression.nc')",
}


def launch(command: list[str], timeout: float, folder: Path | None = None) -> tuple[str, float, float]:
    """A process's output, seconds and peak megabytes."""
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        )
        timer = Timer(timeout, process.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if seconds >= timeout:
            raise RuntimeError(f"timed out after {timeout:g} s")
        if process.returncode:
            raise RuntimeError(
                errors.read().strip().rpartition("\n")[2] or f"exit status {process.returncode}"
            )
        return output.read(), seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


@cache
def prepare(folder: Path, shape: tuple, statement: str, timeout: float) -> str | None:
    """Make one of an input's files, trying once only. Returns what went wrong, if anything."""
    folder.mkdir(exist_ok=True)
    (folder / "shape.json").write_text(json.dumps(shape))
    try:
        launch([*WORKLOAD, statement, str(folder)], timeout)
    except RuntimeError as error:
        return f"preparing the input: {error}"
    return None


def measure(operation: str, size: str, root: Path, timeout: float) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    text = (PYTHON | COMMANDS)[operation]
    cells = SHAPES[size][3:]
    shapes = {root / f"rehearsal-{cells}": (*REHEARSAL, *cells), root / size: SHAPES[size]}
    for folder, shape in shapes.items():
        for word, statement in PREPARATIONS.items():
            if re.search(word, text) and (problem := prepare(folder, shape, statement, max(timeout, 600))):
                raise RuntimeError(problem)
    if operation in PYTHON:
        output, _, megabytes = launch([*WORKLOAD, text, *map(str, shapes)], timeout)
        return float(output.split()[-1]), megabytes
    for folder, shape in shapes.items():
        with TemporaryDirectory(dir=folder) as out:
            arguments = [word.format(k=shape[2], out=out) for word in text.split()]
            _, seconds, megabytes = launch([*COMMAND, *arguments], timeout, folder)
    return seconds, megabytes


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.operations",
        description=__doc__,
        epilog=f"Operations: {', '.join(PYTHON | COMMANDS)}. Inputs: {', '.join(SHAPES)}.",
    )
    parser.add_argument(
        "--operations", nargs="+", default=["*"], help="names or patterns, such as 'fit-prior-*'"
    )
    parser.add_argument("--inputs", nargs="+", default=["*"], help="names or patterns, such as 'wide*'")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for each case (default: 120)")
    arguments = parser.parse_args()

    def select(names: dict, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            if not any(fnmatch(name, pattern) for name in names):
                parser.error(f"{pattern!r} matches none of: {', '.join(names)}")
        return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]

    operations, sizes = select(PYTHON | COMMANDS, arguments.operations), select(SHAPES, arguments.inputs)
    # Commands run in their input's folder, where a relative search path would lead nowhere.
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    print(f"{'operation':<28}{'input':<16}{'seconds':>10}{'peak MB':>10}")
    failures = 0
    with TemporaryDirectory() as root:
        for operation in operations:
            for size in sizes:
                try:
                    seconds, megabytes = measure(operation, size, Path(root), arguments.timeout)
                    result = f"{seconds:10.3f}{megabytes:10.0f}"
                except RuntimeError as error:
                    result = f"  {error}"
                    failures += 1
                print(f"{operation:<28}{size:<16}{result}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
