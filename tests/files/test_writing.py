import io

import pandas as pd
import pytest

from bayesfa.atomic import atomic
from bayesfa.files.reader import read_table
from bayesfa.files.writing import write_csv


def test_an_interruption_leaves_the_earlier_file_whole(tmp_path):
    path = tmp_path / "fit.nc"
    path.write_text("earlier")

    def interrupted():
        with atomic(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("fit.nc", "earlier")]


def test_permissions_are_the_usual_ones_or_those_of_the_earlier_file(tmp_path):
    usual, path, link = tmp_path / "usual", tmp_path / "new", tmp_path / "link"
    usual.touch()
    with atomic(path) as temporary:
        temporary.write_text("one")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic(link) as temporary:
        temporary.write_text("two")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("two", 0o600, True)


def test_a_missing_folder_is_reported_under_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"scores\.csv"):
        write_csv(pd.DataFrame({"a": [1]}), tmp_path / "absent" / "scores.csv")


def test_text_stays_text_and_negative_numbers_stay_numbers():
    frame = pd.DataFrame(
        {"=1+1": [-0.5, 2.0], "<script>": ["@SUM(A1)", "x;=2"], "mixed": [-1, "-2.5"]},
        index=pd.Index(["+cmd", " =1"], name="-name"),
    )
    before, stream = frame.copy(), io.StringIO()
    write_csv(frame, stream)
    assert stream.getvalue() == "'-name,'=1+1,<script>,mixed\n'+cmd,-0.5,'@SUM(A1),-1\n' =1,2,x;'=2,-2.5\n"
    pd.testing.assert_frame_equal(frame, before)


def test_a_written_table_reads_back(tmp_path):
    frame = pd.DataFrame({"=1+1": [-0.1, 1 / 3], "größe": [1e-300, 2.5]})
    write_csv(frame, tmp_path / "out.csv", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "out.csv"), frame, check_exact=True)
