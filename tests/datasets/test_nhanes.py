import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesfa.datasets import download, fetch_nhanes
from bayesfa.datasets.nhanes import DETECTION_LIMITS


class Handler(SimpleHTTPRequestHandler):
    """Serves a folder, or fails in the way that the address's first part names."""

    def do_GET(self):
        self.server.requested.append(self.path)
        fault = self.path.split("/")[1]
        if fault == "silent":
            self.server.finished.wait()
        elif fault in ("cut", "trickle"):
            self.send_response(200)
            self.send_header("Content-Length", "100000")
            self.end_headers()
            with suppress(ConnectionError):
                while fault == "trickle" and not self.server.finished.wait(0.01):
                    self.wfile.write(b" ")
        else:
            super().do_GET()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Six people: 2 is 18 years old, 3 lacks a metabolite, 4 was never weighed, and 5 lacks creatinine."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    people = [1, 2, 3, 4, 5, 6]
    exposures = dict.fromkeys(DETECTION_LIMITS, np.exp([1.0, 9, 9, 9, 2, 3]))
    tables = {
        "PHTHTE_J": {"SEQN": people, **exposures, "URXMEP": [0.85, 5, np.nan, 5, 1.2, 7]},
        "DEMO_J": {
            "SEQN": people[::-1],
            "RIDAGEYR": [60, 50, 40, 30, 18, 19],
            "RIAGENDR": [2, 2, 1, 1, 1, 1],
        },
        "BMX_J": {"SEQN": [1, 2, 3, 5, 6, 7], "BMXBMI": [30, 21, 22, 25, 20, 40]},
        "ALB_CR_J": {"SEQN": [1, 6], "URXUCR": [100, 60]},
    }
    folder = tmp_path / "served"
    folder.mkdir()
    for name, columns in tables.items():
        pyreadstat.write_xport(pd.DataFrame(columns), folder / f"{name}.xpt", file_format_version=5)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.folder, server.requested, server.finished = folder, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


def test_builds_the_sample_from_downloaded_files(server, tmp_path):
    study = fetch_nhanes(tmp_path / "new" / "home", base_url=server.url, creatinine=True)
    assert list(study.frame.index) == [1, 5, 6]
    assert list(study.frame["sex"]) == ["male", "female", "female"]
    assert_array_equal(
        study.frame[["age", "BMI", "creatinine"]].T, [[19, 50, 60], [30, 25, 20], [100, np.nan, 60]]
    )
    assert_allclose(study.data["URXCNP"], [-1, 0, 1], atol=1e-12)
    assert_allclose(study.target, [1, 0, -1], atol=1e-12)
    assert list(study.frame["URXMEP"] <= study.detection_limits["URXMEP"]) == [True, False, False]


def test_downloads_only_what_is_absent(server, tmp_path):
    (server.folder / "DEMO_J.xpt").rename(tmp_path / "DEMO_J.XPT")
    for _ in range(2):
        fetch_nhanes(tmp_path, base_url=server.url)
    assert server.requested == ["/PHTHTE_J.xpt", "/BMX_J.xpt"]


def test_downloading_can_be_turned_off(server, tmp_path):
    with pytest.raises(FileNotFoundError, match="PHTHTE_J"):
        fetch_nhanes(tmp_path, base_url=server.url, download_if_missing=False)
    assert not server.requested


@pytest.mark.parametrize(
    ("fault", "timeout", "cause"),
    [
        ("absent", 60, "404"),
        ("cut", 60, "bytes early"),
        ("silent", 0.1, "timed out"),
        ("trickle", 0.1, "timed out"),
    ],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, fault, timeout, cause):
    with pytest.raises(OSError, match=cause):
        fetch_nhanes(tmp_path / "home", base_url=f"{server.url}/{fault}", timeout=timeout)
    assert not list((tmp_path / "home").iterdir())


def test_an_oversized_file_is_refused(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 1000)
    with pytest.raises(OSError, match="larger than the limit"):
        fetch_nhanes(tmp_path / "home", base_url=server.url)
    assert not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize("content", ["page", "other table"])
def test_a_wrong_file_is_not_kept(server, tmp_path, content):
    body = b"<html>Moved</html>" if content == "page" else (server.folder / "BMX_J.xpt").read_bytes()
    (server.folder / "PHTHTE_J.xpt").write_bytes(body)
    with pytest.raises(OSError, match="not the NHANES file"):
        fetch_nhanes(tmp_path / "home", base_url=server.url)
    assert not list((tmp_path / "home").iterdir())
