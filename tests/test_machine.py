import pytest

from bayesfa import machine
from bayesfa.cli.datafile import _is_too_big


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
