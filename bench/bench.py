"""Builds and runs sluice's benchmarks, and reports on them. With no command: run.

FOLLY_PREFIX in the environment says where folly is installed, to add its queue. CXX picks the
compiler when the build folder is first made.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from report import BenchError, instructions, manual, runner, tables, targets
from report.results import Results

ROOT = Path(__file__).resolve().parent.parent


def try_to_install(*parts):
    """Failure is no error: what cannot be had is skipped, and the script has said what that is."""
    subprocess.run([ROOT / "scripts/setup", *parts], check=False)


def build(options, program):
    """Returns the path of `program`, brought up to date unless --no-build was given."""
    folder = options.build_dir.resolve()
    if not options.no_build:
        try_to_install("peers", "records")
        if not (folder / "build.ninja").exists():
            settings = ["-Dbench=true", "-Doptimization=2", "-Ddebug=false"]
            checking = options.action is check
            # A warning from another compiler or peer must not keep anyone from measuring.
            # Nor does a check need the library built file by file, as it ships.
            settings += ["-Dwerror=true", "-Dunity=on", "-Dunity_size=32"] if checking else []
            subprocess.run(["meson", "setup", *settings, folder, ROOT], check=True)
        if "FOLLY_PREFIX" in os.environ:
            setting = "-Dfolly_prefix=" + os.environ["FOLLY_PREFIX"]
            subprocess.run(["meson", "configure", setting, folder], check=True)
        jobs = str(len(os.sched_getaffinity(0)))
        subprocess.run(["ninja", "-C", folder, "-j", jobs, "bench/" + program], check=True)
    path = folder / "bench" / program
    if not path.exists():
        raise BenchError(f"{path} is not built; leave out --no-build")
    return path


def build_counters(options):
    return build(options, "sluice-instructions"), build(options, "sluice-objects")


def report_folder(options):
    folder = options.out or options.build_dir / "report"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def publish(results, folder, options):
    text = tables.report(results)
    (folder / "report.md").write_text(text, encoding="utf-8")
    print(text)
    if not options.no_charts:
        try_to_install("charts")
        from report import charts  # Only here: nothing else needs matplotlib.

        charts.draw_all(results, folder)
    if options.manual:
        page = ROOT / "docs/performance.md"
        page.write_text(manual.filled(page.read_text(encoding="utf-8"), results), encoding="utf-8")
        for chart in (ROOT / "docs/images").glob("*.svg"):
            if not options.no_charts and (folder / chart.name).exists():
                shutil.copy(folder / chart.name, chart)
    print(f"Written to {folder}")


def run(options):
    """Measures, and writes results.json, report.md and SVG charts. Takes minutes in full."""
    folder = report_folder(options)  # First, so that a bad one costs no measurements.
    program = build(options, "sluice-bench")
    is_wanted = targets.is_needed if options.targets else lambda _name: True
    results = runner.measure(program, build(options, "sluice-objects"), options.filter, is_wanted,
                             options.rounds, options.seconds)
    results.save(folder / "results.json")
    publish(results, folder, options)


def check(options):
    """The short form for CI. Fails on a checksum, a crash, a count or a size; never a time."""
    subprocess.run([sys.executable, ROOT / "bench/report_test.py"], check=True)
    results = runner.smoke_test(build(options, "sluice-bench"))
    print(tables.report(results))
    instructions.check(*build_counters(options))


def report(options):
    """Writes the tables and charts again from saved results."""
    publish(Results.load(options.results), report_folder(options), options)


def compare(options):
    """Shows how sluice's figures and ratios changed between two saved results."""
    print(tables.comparison(Results.load(options.before), Results.load(options.after)))


def count_instructions(options):
    """Counts the instructions on the uncontended paths, and the sizes, against their budgets."""
    action = instructions.update if options.update else instructions.check
    action(*build_counters(options))


def pattern(text):
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def within(kind, least, most):
    def number(text):
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return kind(text)

    return number


def parse(arguments):
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name, action):
        sub = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        sub.set_defaults(action=action)
        if action is not compare:
            sub.add_argument("--build-dir", type=Path, default=ROOT / "build/bench", metavar="DIR")
        if action in (run, check, count_instructions):
            sub.add_argument("--no-build", action="store_true", help="use what is already built")
        if action in (run, report):
            sub.add_argument("--out", type=Path, metavar="DIR", help="default: BUILD_DIR/report")
            sub.add_argument("--no-charts", action="store_true")
            sub.add_argument("--manual", action="store_true",
                             help="put the figures into docs/performance.md, and the charts beside it")
        return sub.add_argument

    option = command("run", run)
    option("--filter", type=pattern, default="", metavar="REGEX", help="only names that match")
    option("--targets", action="store_true",
           help="only what the targets and the headline chart need")
    option("--rounds", type=within(int, 1, 1000), default=7, help="repetitions (default: 7)")
    option("--seconds", type=within(float, 0.001, 10), default=0.03,
           help="of each run (default: 0.03); the backlog of an unbounded peer grows with it")
    command("check", check)
    command("report", report)("results", type=Path)
    option = command("compare", compare)
    option("before", type=Path)
    option("after", type=Path)
    option = command("instructions", count_instructions)
    option("--update", action="store_true", help="make the present counts the budgets")

    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["run", *arguments]
    return parser.parse_args(arguments)


if __name__ == "__main__":
    chosen = parse(sys.argv[1:])
    try:
        chosen.action(chosen)
    except (BenchError, ImportError, OSError) as failure:
        sys.exit(f"bench: {failure}")
    except subprocess.CalledProcessError as failure:
        sys.exit(f"bench: {failure.cmd[0]} failed with status {failure.returncode}")
    except KeyboardInterrupt:
        sys.exit(130)
