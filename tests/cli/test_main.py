import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import bayesfa as bf
from bayesfa.cli import options
from bayesfa.cli.main import main
from bayesfa.cli.messages import plainly
from bayesfa.dialect import setting
from bayesfa.model.rotation import ROTATIONS


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "bayesfa", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: bayesfa fit" in result.stdout
    assert "click" in result.stderr
    assert "numpy" not in result.stderr


@pytest.mark.parametrize("name", main.commands)
def test_every_flag_is_in_the_help_and_the_manual(run, name):
    shown = run(f"{name} --help").stdout
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    for flag in (flag for parameter in main.commands[name].params for flag in parameter.opts):
        if flag.startswith("--"):
            assert flag in shown
            assert flag in manual


def test_the_choices_are_the_library_s():
    assert set(options.PRIORS) == set(bf.priors.PRIORS)
    assert options.ROTATIONS == ROTATIONS


def test_messages_name_parameters_in_python_and_flags_here():
    def words():
        return (
            setting("n_components", 9),
            setting("draws"),
            setting("ordinal", None),
            setting("missing", "a b=9"),
        )

    with plainly():
        assert words() == ("--factors 9", "--draws", "--ordinal none", "--missing 'a b=9'")
    assert words() == ("n_components=9", "`draws`", "ordinal=None", "missing='a b=9'")


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (MemoryError(), "not enough memory"),
        (PermissionError(13, "Permission denied", "x"), "x: Permission denied"),
    ],
)
def test_a_failure_is_one_message(fit, table, monkeypatch, failure, message):
    def fail(*_):
        raise failure

    monkeypatch.setattr(bf.FactorAnalysis, "fit", fail)
    fit(table, error=message)
    assert not Path("out").exists()


# The signal arrives inside a callback from C, as it does during compilation and in HDF5.
INTERRUPTED = """
import ctypes, signal, sys
from bayesfa.atomic import atomic
from bayesfa.cli import fitting, main

def run_fit(flags):
    with atomic("out/fit.nc"):
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()

signal.signal(signal.SIGINT, signal.default_int_handler)
fitting.run_fit = run_fit
main.main(["fit", "data.csv"])
"""


def test_an_interruption_ends_quietly_and_keeps_the_earlier_results(fit, table):
    fit(table)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    result = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()) == (130, "Interrupted.")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_a_full_disk_is_one_message(fit, table):
    pytest.importorskip("resource")
    fit(table)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99_000, 99_000))"
    command = [sys.executable, "-c", f"{limit}; from bayesfa.cli.main import main; main()"]
    command += ["fit", "data.csv", "--factors=2", "--jobs=1", "--out=out", "--force"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "Error: out/fit.nc: File too large.")
    assert len(result.stderr.splitlines()) < 8
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_patterns_are_not_expanded_to_file_names_on_windows(run, table, monkeypatch):
    table.to_csv("a.csv")
    given = {}
    monkeypatch.setattr("bayesfa.cli.fitting.run_fit", given.update)
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["bayesfa", "fit", "a.csv", "--columns", "a*"])
    main.main(standalone_mode=False)
    assert given["columns"] == ("a*",)


def test_the_demo_can_be_repeated_without_loss(run, reports):
    assert "flavanoids" in run("demo").stdout
    Path("bayesfa-demo/report.html").write_text("mine")
    run("demo")
    assert Path("bayesfa-demo/report.html").read_text() == "mine"
    assert bf.load("bayesfa-demo-2/fit.nc").diagnostics_.converged
    run("demo --out bayesfa-demo", error="--force")
    assert len(run("transform bayesfa-demo/fit.nc bayesfa-demo/wine.csv").stdout.splitlines()) == 179


def test_a_deferred_library_loads_only_when_it_is_used():
    script = (
        "import sys; from bayesfa.cli.startup import hasten; hasten(); import sklearn.base;"
        "assert 'scipy.stats.distributions' not in sys.modules;"
        "import scipy.stats; from scipy.stats import norm;"
        "assert norm.cdf(0) == 0.5 == scipy.stats.norm.cdf(0)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
