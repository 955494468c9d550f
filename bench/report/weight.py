"""What a queue adds to a program: time to compile, code and data, and memory."""

import json
import resource
import shlex
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SUBJECTS = ("sluice", "moodycamel")

Samples = dict[str, list[dict[str, float]]]


def compile_once(build: Path, subject: str) -> tuple[float, int]:
    """The compiler's processor time in seconds, and the bytes of code and data in the object."""
    command = json.loads((build / "compile_commands.json").read_bytes())[0]["command"]
    compiler = next(word for word in shlex.split(command) if Path(word).name != "ccache")
    with tempfile.TemporaryDirectory() as folder:
        made = Path(folder) / "use.o"
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(["env", "CCACHE_DISABLE=1", compiler, "-std=c++20", "-O2", "-DNDEBUG",
                        "-I", ROOT / "include", "-c", ROOT / f"bench/weight/{subject}.cpp",
                        "-o", made], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        sizes = subprocess.run(["size", made], check=True, stdout=subprocess.PIPE, text=True)
    text, data, _bss = map(int, sizes.stdout.splitlines()[1].split()[:3])
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, text + data


def object_sizes(program: Path) -> dict[str, int]:
    lines = subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout
    return {name: int(size) for size, name in map(str.split, lines.splitlines())}


def sizes(build: Path, program: Path) -> dict[str, int]:
    """All that is the same from run to run, and so can have a budget."""
    return {"bytes of code and data": compile_once(build, "sluice")[1],
            **{f"bytes of {name}": size for name, size in object_sizes(program).items()}}


def names(program: Path, benchmarks: list[str]) -> list[str]:
    """What measure() can make. A peer is installed if it is among the other `benchmarks`."""
    subjects = [who for who in SUBJECTS if any(f"/{who}/" in name for name in benchmarks)]
    return [*(f"weight/{kind}/fifo/{who}" for kind in ("compile", "code") for who in subjects),
            *(f"weight/memory/{name}/sluice" for name in object_sizes(program))]


def measure(build: Path, program: Path, wanted: list[str], rounds: int) -> Samples:
    """Those of names() that are `wanted`, as a sample from each round."""
    samples: Samples = {f"weight/memory/{name}/sluice": [{"bytes": size}]
                        for name, size in object_sizes(program).items()}
    for _ in range(rounds):
        for subject in SUBJECTS:
            timed, sized = (f"weight/{kind}/fifo/{subject}" for kind in ("compile", "code"))
            if timed in wanted or sized in wanted:
                seconds, size = compile_once(build, subject)
                samples.setdefault(timed, []).append({"compile_ms": seconds * 1000})
                samples.setdefault(sized, []).append({"bytes": size})
    return {name: samples[name] for name in wanted}
