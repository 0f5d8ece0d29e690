from pathlib import Path

import pandas as pd
import pytest

FLAGS = "--rotation-target 'second one=b*' --rotation-target first=a1:a3"


@pytest.mark.parametrize("flags", [FLAGS, "--rotation-target target.csv"])
def test_a_target_names_and_orders_the_results(fit, table, flags):
    Path("target.csv").write_text(",second one,first\na1,0,\na2,0,\na3,0,NA\nb1,,0\nb2,0.7,0\nb3,,0\n")
    assert "Loadings after target rotation" in fit(table, flags).stdout
    assert list(pd.read_csv("out/scores.csv"))[:3] == ["id", "second one", "first"]
    loadings = pd.read_csv("out/loadings.csv", index_col=0)
    assert list(loadings.idxmax(axis=1)) == ["first"] * 3 + ["second one"] * 3


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--rotation-target first", "takes FACTOR=COLUMNS"),
        ("--rotation-target first=town", "No column matches 'town'"),
        ("--rotation-target absent.csv", "absent.csv"),
        ("--rotation-target first=a*", "--factors 2 disagrees"),
        (f"{FLAGS} --rotation geomin", "Drop --rotation"),
        (f"{FLAGS} --uncorrelated", "Drop --uncorrelated"),
    ],
)
def test_a_bad_target_is_explained(fit, table, flags, error):
    fit(table, flags, error=error)
