import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import bayesfa as bf
from bayesfa.cli import options
from bayesfa.cli.main import main
from bayesfa.cli.messages import reword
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


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("n_components=9 must be less.", "--factors 9 must be less."),
        ("rotation='varimax' would destroy the zeros", "--rotation varimax would destroy the zeros"),
        ("Leave `draws` unset: it draws a prior.", "Leave --draws unset: it draws a prior."),
        ("log_transform isn't for column 'n_samples'.", "--log isn't for column 'n_samples'."),
    ],
)
def test_messages_name_flags(message, expected):
    assert reword(message) == expected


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


def test_an_interruption_keeps_the_earlier_results(fit, run, table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    fit(table)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(bf.FactorAnalysis, "fit", interrupt)
    result = CliRunner().invoke(main, "fit data.csv --out out --force")
    assert (result.exit_code, result.stderr.split()[-1]) == (130, "Interrupted.")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_the_demo_can_be_repeated_without_loss(run, reports):
    assert "flavanoids" in run("demo").stdout
    Path("bayesfa-demo/report.html").write_text("mine")
    run("demo")
    assert Path("bayesfa-demo/report.html").read_text() == "mine"
    assert bf.load("bayesfa-demo-2/fit.nc").diagnostics_.converged
    run("demo --out bayesfa-demo", error="--force")
    assert len(run("transform bayesfa-demo/fit.nc bayesfa-demo/wine.csv").stdout.splitlines()) == 179
