"""Time bayesfa beside whichever peers are installed, on one core.

ESS/s is the 5th percentile, over up to 300 entries of the implied covariance, of the effective sample size
of two chains, divided by their total time. The first fifth of each chain is discarded but timed. Ratios
use bulk ESS. The prior is MGP with InverseGamma(1, 0.3) noise, except that MCMCpack has only normal
loadings. Peers' runs are short, and a run marked "not mixed" gives only a rough figure, usually too high:
lengthen it with --length.
"""

import argparse
import sys
import traceback
from pathlib import Path

from benchmarks.measure import figure
from benchmarks.tasks import PEERS, TASKS, Entrants, Settings


def compare(entrants: Entrants, skipped: set[str]) -> bool:
    """Print each entrant's result, then the first one's speed over the others'. False if any failed."""
    entrants = [(name, measure) for name, measure in entrants if name not in skipped]
    speeds = {}
    for name, measure in entrants:
        try:
            result = measure()
        except Exception:  # One broken entrant shouldn't cost the rest of a long run.
            print(f"  {name:<16}failed", flush=True)
            traceback.print_exc()
        else:
            speeds[name] = result.speed
            print(f"  {name:<16}{result}".rstrip(), flush=True)

    subject = entrants[0][0]
    rivals = sorted(speeds.keys() - {subject}, key=speeds.get, reverse=True) if subject in speeds else []
    for name in rivals:
        rank = " (the fastest peer)" if name == rivals[0] and len(rivals) > 1 else ""
        print(f"  speed ratio, {subject} / {name}{rank}: {figure(speeds[subject] / speeds[name])}")
    return len(speeds) == len(entrants)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.peers",
        description=__doc__,
        epilog="tasks:\n" + "\n".join(f"  {name:<15}{task.__doc__}" for name, task in TASKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--data", type=Path, default=Path("data"), help="folder with classic/bfi.csv and nhanes/raw/*.xpt")
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS), metavar="TASK", help="default: all")
    add(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=list(PEERS),
        help="default: all; name none for ours alone",
    )
    add("--length", type=float, default=1.0, help="multiplies the length of peers' runs (default: 1)")
    add("--draws", type=int, default=10_000, help="our kept draws per chain (default: %(default)s)")
    add("--thin", type=int, default=1, help="our sweeps per kept draw (default: %(default)s)")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(arguments.data, arguments.length, arguments.draws, arguments.thin)
    absent = {name for name in arguments.peers if not PEERS[name].installed()}
    if absent:
        print(f"Skipped, as not installed: {', '.join(sorted(absent))}")
    skipped = absent | (PEERS.keys() - arguments.peers)

    succeeded = True
    for name in arguments.tasks:
        print(f"\n{name}: {TASKS[name].__doc__}", flush=True)
        try:
            succeeded &= compare(TASKS[name](settings), skipped)
        except FileNotFoundError as error:
            print(f"  skipped, as --data lacks a file: {error}")
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
