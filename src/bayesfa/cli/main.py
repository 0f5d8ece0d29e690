"""The commands and their help. Each imports its work only when it runs, so that --help answers at once."""

from pathlib import Path
from typing import Any

import click

from bayesfa import __version__
from bayesfa.cli import options
from bayesfa.cli.messages import plainly
from bayesfa.cli.startup import hasten

_FOLDER = "The folder for the results. Default: bayesfa-results."
_TABLE = "The CSV file to write. Default: standard output."


class Program(click.Group):
    """Lists the commands in the order of use, and words their failures for someone who writes no Python."""

    command_class = options.SectionCommand

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **settings: Any) -> Any:
        # On Windows, click would expand --columns A* to the names of files.
        return super().main(*args, **settings, windows_expand_args=False)

    def invoke(self, ctx: click.Context) -> Any:
        with plainly():
            return super().invoke(ctx)


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="bayesfa")
def main() -> None:
    """Bayesian factor analysis, from a data file to a report.

    It reads CSV, Excel, SPSS, Stata, SAS and Parquet files.

    \b
    Examples:
      bayesfa demo
      bayesfa fit survey.sav --columns 'A*,C1:C5'
      bayesfa confirm survey.sav --model 'agreeable =~ A1 + A2 + A3 + A4'
      bayesfa regress exposures.csv --target BMI --covariates age,sex
      bayesfa fit --help
    """


def run() -> None:
    """Run the program as a process of its own."""
    hasten()
    main(prog_name="bayesfa")


@main.command()
@options.output("DIR", "The folder for the results. Default: bayesfa-demo, or the next free name.")
def demo(out: Path | None, force: bool) -> None:
    """Analyse the wine data that scikit-learn ships.

    The data are saved beside the results as wine.csv, for trying the other commands.
    """
    from bayesfa.cli.fitting import save_demo_data

    path = save_demo_data(out, force)
    click.get_current_context().invoke(fit, data=path, out=path.parent, force=force)


@main.command()
@click.argument("data", type=options.FILE)
@options.roles
@options.weights
@options.kinds
@options.model
@options.methods
@options.sampling
@options.reading
@options.matrix
@options.output("DIR", _FOLDER, "bayesfa-results")
@options.interval
def fit(**flags: Any) -> None:
    """Find the factors in a table or a correlation matrix.

    It prints a summary, and writes report.html, loadings.csv, loadings-intervals.csv, scores.csv and fit.nc.

    \b
    Examples:
      bayesfa fit survey.csv --exclude age,gender
      bayesfa fit survey.sav --columns A1:O5 --factors 5
      bayesfa fit survey.sav --columns A1:O5 --factors 2:6
      bayesfa fit tests.xlsx --columns 'x*' --model sparse --out sparse
      bayesfa fit correlations.csv --n-samples 145 --rotation varimax
    """
    from bayesfa.cli.comparing import run_range
    from bayesfa.cli.fitting import run_fit

    (run_range if isinstance(flags["n_components"], range) else run_fit)(flags)


@main.command()
@click.argument("data", type=options.FILE)
@options.structure
@options.groups(required=False)
@options.equalities
@options.roles
@options.sampling
@options.reading
@options.matrix
@options.output("DIR", _FOLDER, "bayesfa-results")
@options.interval
def confirm(**flags: Any) -> None:
    """Test a stated factor structure, in one group or several.

    It prints a summary, and writes what `fit` writes and parameters.csv.

    \b
    Examples:
      bayesfa confirm tests.csv --model 'visual =~ x1 + x2 + x3; verbal =~ x4 + x5 + x6'
      bayesfa confirm survey.sav --model scale.txt --cross-loadings 0.1
      bayesfa confirm tests.csv --model scale.txt --groups school --equal loadings,intercepts
    """
    from bayesfa.cli.confirming import run_confirm

    run_confirm(flags)


@main.command()
@click.argument("data", type=options.FILE)
@options.structure
@options.groups(required=True)
@options.roles
@options.sampling
@options.reading
@options.output("DIR", _FOLDER, "bayesfa-results")
def invariance(**flags: Any) -> None:
    """Test whether a scale measures the same in all groups.

    It says which comparisons the data permit, and writes report.html, levels.csv, differences.csv,
    factor-means.csv, and the partial model as fit.nc.

    \b
    Example:
      bayesfa invariance tests.csv --model scale.txt --groups school
    """
    from bayesfa.cli.confirming import run_invariance

    run_invariance(flags)


@main.command()
@click.argument("data", type=options.FILE)
@options.outcome
@options.roles
@options.weights
@options.model
@options.methods
@options.sampling
@options.reading
@options.matrix
@options.output("DIR", _FOLDER, "bayesfa-results")
@options.interval
def regress(**flags: Any) -> None:
    """Predict one column from correlated others, through their factors.

    A target with two values gets a probit model, with risk differences and odds ratios.

    It prints a summary, and writes report.html, coefficients.csv, loadings.csv, loadings-intervals.csv and fit.nc.

    \b
    Examples:
      bayesfa regress exposures.csv --target BMI
      bayesfa regress exposures.csv --target BMI --columns 'URX*' --log 'URX*' \\
          --covariates age,sex --lower-limit URXMNP=0.9
    """
    from bayesfa.cli.fitting import run_fit

    run_fit(flags)


@main.command()
@click.argument("fit", type=options.FILE)
@click.argument("data", type=options.FILE)
@options.reading
@options.output("FILE", _TABLE)
def transform(**flags: Any) -> None:
    """Give the factor scores of new rows.

    Columns are matched by name, and any others are ignored. Identifiers are carried over.

    \b
    Example:
      bayesfa transform bayesfa-results/fit.nc wave2.csv --out scores2.csv
    """
    from bayesfa.cli.applying import run_transform

    run_transform(flags)


@main.command()
@click.argument("fit", type=options.FILE)
@click.argument("data", type=options.FILE)
@options.reading
@options.output("FILE", _TABLE)
@options.interval
def predict(**flags: Any) -> None:
    """Predict the outcome of new rows, with intervals.

    FIT comes from `bayesfa regress`. Columns are matched by name, and predictors may have missing cells.

    \b
    Example:
      bayesfa predict bayesfa-results/fit.nc new.csv --out predictions.csv
    """
    from bayesfa.cli.applying import run_predict

    run_predict(flags)


@main.command()
@click.argument("fit", type=options.FILE)
@click.argument("data", type=options.FILE)
@click.argument("other", type=options.FILE)
@options.reading
@options.output("FILE", _TABLE)
@options.interval
def contrast(**flags: Any) -> None:
    """Compare the outcomes expected of two tables' rows.

    FIT comes from `bayesfa regress`. It gives the average for DATA less that for OTHER, with an interval.

    \b
    Example:
      bayesfa contrast bayesfa-results/fit.nc observed.csv halved.csv
    """
    from bayesfa.cli.applying import run_contrast

    run_contrast(flags)


@main.command()
@click.argument("fit", type=options.FILE)
@click.argument("data", type=options.FILE)
@options.imputing
@options.reading
@options.output("FILE", _TABLE)
def impute(**flags: Any) -> None:
    """Fill in the missing cells of the modelled columns.

    The file's other columns are kept. Several copies are stacked, and numbered in a first column.

    \b
    Examples:
      bayesfa impute bayesfa-results/fit.nc survey.csv --out complete.csv
      bayesfa impute bayesfa-results/fit.nc survey.csv --imputations 20 --out copies.csv
    """
    from bayesfa.cli.applying import run_impute

    run_impute(flags)


@main.command()
@click.argument("fit", type=options.FILE)
@click.argument("data", type=options.FILE, required=False)
@options.reading
@options.output("FILE", "The HTML file to write. Default: report.html beside FIT, or the next free name.")
def report(**flags: Any) -> None:
    """Write the HTML report of a saved fit.

    Given DATA, it adds the pictures that need rows.

    \b
    Example:
      bayesfa report bayesfa-results/fit.nc survey.csv --out survey.html
    """
    from bayesfa.cli.applying import run_report

    run_report(flags)
