"""Guards the uncontended paths by callgrind's instruction counts, and the sizes of code and of
objects. No noise disturbs either."""

import json
import platform
import re
import subprocess
import tempfile
from pathlib import Path

from . import BenchError, weight
from .tables import table

BUDGETS = Path(__file__).resolve().parent.parent / "instructions/budgets.json"

# Room for a compiler's point release: 3% of the budget, and at least this many instructions.
_SLACK_SHARE, _SLACK_LEAST = 0.03, 1


def count(program, objects):
    """Returns the toolchain's name, and the instructions per item on each path with the sizes."""
    counts = {}
    with tempfile.TemporaryDirectory() as folder:
        command = ["valgrind", "-q", "--tool=callgrind", "--collect-atstart=no",
                   "--callgrind-out-file=out", program]
        ended = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
        for dump in Path(folder).glob("out.*"):
            text = dump.read_text()
            items, path = re.search(r"Client Request: (\d+) (.*)", text).groups()
            counts[path] = round(int(re.search(r"^summary: (\d+)", text, re.M)[1]) / int(items), 1)
    if not counts:
        raise BenchError("callgrind counted nothing")
    counts.update(weight.sizes(objects.parent.parent, objects))
    return f"{platform.machine()} {ended.stdout.strip()}", dict(sorted(counts.items()))


def verdict(measured, budget):
    if budget is None:
        return "NO BUDGET"
    if measured is None:
        return "GONE"
    slack = max(_SLACK_LEAST, _SLACK_SHARE * budget)
    if measured > budget + slack:
        return "OVER"
    return "ok" if measured >= budget - slack else "under"


def check(program, objects):
    toolchain, counts = count(program, objects)
    hold_to(_load_budgets().get(toolchain, {}), toolchain, counts)


def hold_to(budgets, toolchain, counts):
    """Prints the table. Given any budgets, every path must have one, and keep to it."""
    paths = sorted({*counts, *budgets})
    verdicts = [verdict(counts.get(path), budgets.get(path)) for path in paths]
    lines = [[path, str(counts.get(path, "")), str(budgets.get(path, "")), word]
             for path, word in zip(paths, verdicts)]
    print(f"## Instructions per item, and sizes: {toolchain}\n")
    print(table(["Path", "Counted", "Budget", "Verdict"], lines))
    advice = "scripts/bench instructions --update makes these counts the budgets"
    broken = [f"{path}: {word}" for path, word in zip(paths, verdicts) if word not in ("ok", "under")]
    if not budgets:
        print(f"\nNothing is checked, as this toolchain has no budgets; {advice}.")
    elif broken:
        raise BenchError(f"{'; '.join(broken)}. If that is meant, {advice}")


def _load_budgets():
    try:
        return json.loads(BUDGETS.read_bytes())
    except ValueError as error:
        raise BenchError(f"{BUDGETS} is not JSON: {error}") from None


def update(program, objects):
    toolchain, counts = count(program, objects)
    budgets = {**_load_budgets(), toolchain: counts}
    BUDGETS.write_text(json.dumps(budgets, indent=2, sort_keys=True) + "\n")
    print(table(["Path", toolchain], [[path, str(value)] for path, value in counts.items()]))
