"""How much memory this process may use."""

from pathlib import Path

import psutil

_GROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def total_memory() -> int:
    """Return the machine's memory in bytes, or the limit of a container or a cluster's job if that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            root, name = (
                (_GROUPS / "memory", "memory.limit_in_bytes") if controllers else (_GROUPS, "memory.max")
            )
            own = Path(group.lstrip("/"))
            found = (_read(root / folder / name).strip() for folder in (own, *own.parents))
            limits += map(int, filter(str.isdecimal, found))
    return min(limits)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
