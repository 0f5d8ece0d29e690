import joblib
import pytest
from simulated import base

import bayesfa as bf
from bayesfa import machine
from bayesfa.cli.datafile import _is_too_big
from bayesfa.kernels.threads import thread_count


@pytest.mark.parametrize(
    ("membership", "limited"),
    [
        ("0::/", "memory.max"),
        ("0::/job/step", "job/memory.max"),
        ("5:cpu:/\n4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_container_s_limit_is_the_memory(tmp_path, monkeypatch, membership, limited):
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup")
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / "d.csv").write_text("1,2\n" * 1000)
    (tmp_path / limited).parent.mkdir(exist_ok=True)
    (tmp_path / limited).write_text("max\n")
    assert not _is_too_big(tmp_path / "d.csv")
    (tmp_path / limited).write_text("10000\n")
    assert machine.total_memory() == 10_000
    assert _is_too_big(tmp_path / "d.csv")
    with pytest.raises(ValueError, match="GB of memory"):
        bf.FactorAnalysis(3).fit(base())


def test_joblib_s_setting_is_the_default_number_of_threads():
    for count in (1, 3):
        with joblib.parallel_config(n_jobs=count):
            assert (thread_count(None), thread_count(2)) == (count, 2)
