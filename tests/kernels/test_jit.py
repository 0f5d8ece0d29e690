import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import event

import bayesfa
from bayesfa.kernels.jit import _CompileNotice, source_hash

PACKAGE = Path(bayesfa.__file__).parent

# A kernel whose callee is in another file, where numba's own cache key doesn't look.
CALLEE = """
from bayesfa.kernels.jit import kernel

@kernel
def answer():
    return {}
"""
CALLER = """
from bayesfa.callee import answer
from bayesfa.kernels.jit import entry

@entry
def ask():
    return answer()
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package, with those two files added."""
    copy = shutil.copytree(
        PACKAGE, tmp_path / "site" / "bayesfa", ignore=shutil.ignore_patterns("__pycache__")
    )
    (copy / "callee.py").write_text(CALLEE.format(1))
    (copy / "caller.py").write_text(CALLER)
    return copy


def ask(package, cache):
    """Return a new process's answer, whether it used the cache, and whether it announced compiling."""
    settings = {
        "PYTHONPATH": str(package.parent),
        "NUMBA_CACHE_DIR": str(cache),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    script = "from bayesfa.caller import ask; print(ask(), len(ask.stats.cache_hits))"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True, check=True
    )
    answer, hits = map(int, done.stdout.split())
    return answer, hits > 0, "compiling" in done.stderr


def compiled_sources(package):
    """Return the files that define compiled functions, or anything that those functions name."""
    found = set()
    for path in package.rglob("*.py"):
        tree = ast.parse(path.read_bytes())
        homes = {
            alias.asname or alias.name: package.parent / (node.module.replace(".", "/") + ".py")
            for node in tree.body
            if isinstance(node, ast.ImportFrom) and node.module.startswith("bayesfa.")
            for alias in node.names
        }
        for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
            marks = {ast.unparse(mark).partition("(")[0] for mark in function.decorator_list}
            if marks & {"entry", "kernel", "implements", "intrinsic"}:
                nodes = (node for statement in function.body for node in ast.walk(statement))
                found |= {path, *(homes[n.id] for n in nodes if isinstance(n, ast.Name) and n.id in homes)}
    return found


def test_the_key_follows_every_file_that_compiled_code_draws_on(package):
    sources, ignored = compiled_sources(package), []
    assert {"sweep.py", "linalg.py", "mgp.py", "cells.py"} <= {path.name for path in sources}
    for path in sources:
        key = source_hash(package)
        path.write_bytes(path.read_bytes() + b"\n")
        if source_hash(package) == key:
            ignored.append(str(path.relative_to(package)))
    assert not ignored


def test_a_second_process_compiles_nothing_until_a_callee_changes(package, tmp_path):
    assert ask(package, tmp_path / "cache") == (1, False, True)
    assert ask(package, tmp_path / "cache") == (1, True, False)
    (package / "callee.py").write_text(CALLEE.format(2))
    assert ask(package, tmp_path / "cache") == (2, False, True)


@pytest.mark.parametrize(("pattern", "share"), [("*.nbi", 0.0), ("*.nb?", 0.5), ("*.nbc", 0.0)])
def test_a_damaged_cache_is_compiled_again_and_mended(package, tmp_path, pattern, share):
    ask(package, tmp_path / "cache")
    for path in (tmp_path / "cache").rglob(pattern):
        os.truncate(path, int(share * path.stat().st_size))
    assert ask(package, tmp_path / "cache") == (1, False, True)
    assert ask(package, tmp_path / "cache") == (1, True, False)


def test_a_read_only_install_is_cached_and_left_as_it_is(package, tmp_path):
    # Permissions don't bind an administrator, so the listing is compared too.
    paths = sorted(package.rglob("*"))
    for path in (package, *paths):
        path.chmod(0o555)
    try:
        assert ask(package, tmp_path / "cache") == (1, False, True)
        assert ask(package, tmp_path / "cache") == (1, True, False)
        assert sorted(package.rglob("*")) == paths
    finally:
        for path in (package, *paths):
            path.chmod(0o755)


def test_kernels_run_with_nowhere_to_cache_them(package, tmp_path):
    (tmp_path / "file").touch()
    assert ask(package, tmp_path / "file" / "cache") == (1, False, True)
    assert not list(package.rglob("*.nbi"))


def test_other_packages_generated_functions_still_compile():
    notice, names = _CompileNotice(), {}
    exec("def double(x): return 2 * x", names)
    with event.install_listener("numba:compile", notice):
        assert numba.njit(names["double"])(2) == 4
    assert not notice.said


def test_the_run_that_compiles_gives_the_same_draws_as_later_ones(tmp_path):
    script = """
import bayesfa as bf
data = bf.datasets.make_sparse_study(100, random_state=0).data
print(bf.FactorAnalysis(4, identification=None, draws=50, random_state=0).fit(data).uniquenesses_.tolist())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert first == second
