"""`bayesfa fit` with a range of numbers of factors."""

from typing import Any

from bayesfa.cli import outputs
from bayesfa.cli.choosing import choose
from bayesfa.cli.fitting import estimator_for, fit_file, show, write_results
from bayesfa.cli.messages import say
from bayesfa.estimators.comparison import compare, side_by_side
from bayesfa.files.writing import write_csv

TABLE, PAGE = "comparison.csv", "comparison.html"


def run_range(flags: dict[str, Any]) -> None:
    """Give each number a folder of the usual results, and then compare them."""
    from bayesfa.report.comparison import Comparison

    if flags["rotation_target"]:
        raise ValueError("--rotation-target sets the number of factors. Drop it, or the range in --factors.")
    out, written = flags["out"], outputs.result_names(False, flags["n_samples"] is None)
    # The largest goes first, so that too many factors are refused before any wait.
    runs: dict[int, dict[str, Any]] = {
        count: flags | {"n_components": count, "out": out / f"factors-{count}"}
        for count in reversed(flags["n_components"])
    }
    for own in runs.values():
        outputs.check_folder(own["out"], written, flags["force"], flags["data"])
    for name in (TABLE, PAGE):
        outputs.check_file(out / name, flags["force"], [flags["data"]])
    fits: dict[int, Any] = {}
    for count, own in runs.items():
        say(f"With --factors {count}:")
        applied, data = fit_file(estimator_for(own), own, written, choose)
        write_results(applied, data, own, printed=False)
        fits = {count: applied.model} | fits
    table = side_by_side(fits) if data is None or data.streamed else compare(fits, applied.rows(data.first).X)
    result = Comparison(table.sort_index().rename_axis("factors"), fits)
    write_csv(result.table, out / TABLE)
    try:
        result.write(out / PAGE, applied.recipe.notes)
    finally:
        show(result)
    say(f"\nWrote {TABLE}, {PAGE} and a folder for each fit to {out}. Open {out / PAGE} in a browser.")
