"""What the header and documentation checks share: running many compilers, and reporting."""

import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Failure(Exception):
    pass


def run(command: list, source: str = "", **options) -> None:
    """Runs a command with `source` as its input. Raises Failure, with its output, if it fails."""
    try:
        subprocess.run(command, input=source.encode(), check=True, stdout=subprocess.PIPE,
                       stderr=subprocess.STDOUT, **options)
    except subprocess.SubprocessError as error:
        raise Failure(f"{(error.output or b'').decode(errors='replace')}{error}") from None


def check_all(checks: dict[str, Callable[[], None]]) -> int:
    """Runs the checks on every core, and returns an exit status."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        started = {name: pool.submit(check) for name, check in checks.items()}
    failures = {name: each.exception() for name, each in started.items() if each.exception()}
    for name, failure in failures.items():
        print(f"FAILED {name}\n{failure}\n")
    print(f"{len(checks) - len(failures)} of {len(checks)} passed")
    return 0 if checks and not failures else 1
