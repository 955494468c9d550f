"""Decides what runs when.

A round runs every row once, each in a process of its own and with its subjects in random order.
So the subjects of a ratio run within a second or so of each other, and a row's repetitions are
spread over the whole run.
"""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from . import BenchError, weight
from .results import Entry, Name, Results

# After this many rounds: how many of a subject's variants go on.
_SURVIVORS = {2: 3, 3: 2, 4: 1}

# A lost wake-up would otherwise hang the run for ever. No working row comes near this.
_HUNG_AFTER_SECONDS = 600

_NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
_BOOKKEEPING = {
    "family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads",
    "iterations", "real_time", "cpu_time",
}  # fmt: skip


def measure(program, objects, pattern, is_wanted, rounds, seconds):
    """Runs the wanted benchmarks that match `pattern`, dropping slow variants as it goes."""
    homes = _homes(program)
    names, weights = ([name for name in found if pattern.search(name) and is_wanted(Name.parse(name))]
                      for found in (homes, weight.names(objects, list(homes))))
    if not names and not weights:
        raise BenchError(f"no benchmark matches '{pattern.pattern}'; to see the names, run "
                         f"{program} --benchmark_list_tests")
    # Only a benchmark's run describes the machine.
    timed = _run_rounds(homes, names or list(homes)[:1], rounds, seconds)
    weighed = weight.measure(program.parent.parent, objects, weights, rounds)
    return Results(timed.context, {**(timed.samples if names else {}), **weighed})


def smoke_test(program):
    """Runs every subject of every row once, briefly, in its last variant."""
    homes = _homes(program)
    names = [variants[-1] for variants in _by_subject(homes)]
    return _run_rounds(homes, names, rounds=1, seconds=0.01)


def _run_rounds(homes, names, rounds, seconds):
    context, samples = {}, {}
    for done in range(1, rounds + 1):
        print(f"round {done} of {rounds}: {len(names)} benchmarks", file=sys.stderr)
        for row in _grouped(names, lambda name: name.row):
            for program in dict.fromkeys(homes[name] for name in row):
                said, measured = _run(program, [n for n in row if homes[n] == program], seconds)
                context.update(said)
                for name, sample in measured.items():
                    samples.setdefault(name, []).append(sample)
        if done in _SURVIVORS:
            names = fastest_variants({name: samples[name] for name in names}, _SURVIVORS[done])
    return Results({**context, "cpu": _cpu_model(), "rounds": rounds, "seconds": seconds}, samples)


def fastest_variants(samples, count):
    """The names of the `count` fastest variants of each subject in each row."""

    def speed(name):
        return fmean(Entry(Name.parse(name), samples[name]).speeds)

    return [name for names in _by_subject(samples) for name in sorted(names, key=speed)[-count:]]


def _by_subject(names):
    return _grouped(names, lambda name: (name.row, name.subject))


def _grouped(names, key):
    groups = {}
    for name in names:
        groups.setdefault(key(Name.parse(name)), []).append(name)
    return groups.values()


def _homes(program):
    """Maps each benchmark's name to its program: this one, or the one beside it that has folly."""
    programs = [program, *program.parent.glob(program.name + "-folly")]
    return {name: home for home in programs for name in _list(home)}


def _list(program):
    command = [program, "--benchmark_list_tests"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def _run(program, names, seconds):
    """Runs one row. Returns Google Benchmark's context, and a sample for each name."""
    row = Name.parse(names[0]).row
    # Not re.escape: POSIX expressions, which the program reads, forbid needless backslashes.
    literals = (re.sub(r"[.[\\()*+?{|^$]", r"\\\g<0>", name) for name in names)
    with tempfile.NamedTemporaryFile("r", suffix=".json") as output:
        command = [
            program,
            f"--benchmark_filter=^({'|'.join(literals)})$",
            f"--benchmark_min_time={seconds}",
            f"--benchmark_out={output.name}",
            "--benchmark_enable_random_interleaving",
        ]
        try:
            ended = subprocess.run(
                command,
                env={**os.environ, "SLUICE_BENCH_SECONDS": str(seconds)},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=_HUNG_AFTER_SECONDS + 10 * seconds * len(names),
            )
        except subprocess.TimeoutExpired:
            raise BenchError(f"{row} hangs") from None
        if ended.returncode != 0:
            raise BenchError(f"{row} failed with status {ended.returncode}:\n{ended.stdout}")
        document = json.load(output)
    runs = (run for run in document["benchmarks"] if run["run_type"] == "iteration")
    return document["context"], {run["name"]: _sample(run) for run in runs}


def _sample(run):
    if run.get("error_occurred"):
        raise BenchError(f"{run['name']}: {run['error_message']}")
    sample = {k: v for k, v in run.items() if k not in _BOOKKEEPING and type(v) in (int, float)}
    return {**sample, "time_ns": run["real_time"] * _NANOSECONDS[run["time_unit"]]}


def _cpu_model():
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()
