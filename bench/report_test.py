"""Tests of the arithmetic and the failure paths behind scripts/bench."""

import contextlib
import importlib.util
import io
import json
import math
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import bench
from report import BenchError, instructions, manual, runner, tables, targets
from report.results import Name, Results

CONTEXT = {"cpu": "CPU", "num_cpus": 2, "compiler": "gcc", "rounds": 3, "seconds": 0.03,
           "date": "today", "skipped": "folly"}  # fmt: skip
ROW = "fifo/try/2P2C/8B/cap1024"
PUSH_POP = "fifo/push-pop/2T/8B/cap1024"


def results(subjects, row=ROW, key="items_per_second"):
    samples = {f"{row}/{name}": [{key: v} for v in values] for name, values in subjects.items()}
    return Results(CONTEXT, samples)


class Names(unittest.TestCase):
    def test_timing_suffixes_are_dropped(self):
        name = Name.parse("fifo/try/boost@pause8/iterations:1/manual_time")
        self.assertEqual(name, Name("fifo/try", "boost", "pause8"))

    def test_arguments_join_the_row(self):
        name = Name.parse("lock/short/std::mutex/real_time/threads:4")
        self.assertEqual(name, Name("lock/short/threads:4", "std::mutex", ""))


class Ratios(unittest.TestCase):
    def test_each_subject_counts_at_its_best_variant(self):
        row = results({"sluice@a": [8], "sluice@b": [2], "boost@a": [1], "boost@b": [4]}).rows[ROW]
        self.assertEqual(row.ratio(), (2, "boost"))

    def test_a_dropped_variant_does_not_win(self):
        row = results({"sluice@lucky": [9], "sluice@steady": [5, 5, 5]}).rows[ROW]
        self.assertEqual(row.ours.name.variant, "steady")

    def test_rounds_are_paired(self):
        row = results({"sluice": [2, 2, 20], "boost": [1, 10, 10]}).rows[ROW]
        self.assertEqual(row.ratio(), (2, "boost"))

    def test_lower_latency_is_faster(self):
        row = results({"sluice": [100], "tbb": [400], "ck": [200]}, key="p50_ns").rows[ROW]
        self.assertEqual(row.ratio(), (2, "ck"))

    def test_a_stalled_peer_is_infinitely_slower(self):
        self.assertEqual(results({"sluice": [1], "ck": [0]}).rows[ROW].ratio(), (math.inf, "ck"))

    def test_slow_variants_are_dropped_for_each_subject_apart(self):
        run = results({"sluice@a": [8], "sluice@b": [9], "ck@a": [2], "ck@b": [1]})
        kept = runner.fastest_variants(run.samples, 1)
        self.assertEqual(kept, [f"{ROW}/sluice@b", f"{ROW}/ck@a"])


class Verdicts(unittest.TestCase):
    def words(self, run):
        return {verdict.against: verdict.word for verdict in targets.judge(run)}

    def test_targets_are_met_or_missed(self):
        words = self.words(results({"sluice": [10], "mutex": [2], "ck": [5]}, PUSH_POP))
        self.assertEqual((words["mutex"], words["ck"]), ("met", "MISSED"))

    def test_contention_is_judged_against_peers_that_keep_one_order(self):
        run = results({"sluice": [10], "ck": [2], "moodycamel-tokens": [20]}, PUSH_POP)
        self.assertEqual(self.words(run)["ck"], "met")

    def test_a_cost_is_excused_only_by_a_far_shorter_latency_and_not_at_ordinary_rates(self):
        for pace, cost, latency, words in [
            ("steady/100000", 14, 50, ["met"]),
            ("steady/100000", 16, 34, ["MISSED"]),
            ("bursts-of-10/1000", 90, 33, ["met"]),
            ("steady/1000", 14, 10, ["MISSED", "met"]),
            ("steady/10000", 12, 101, ["met", "MISSED"]),
        ]:
            run = Results(CONTEXT, {
                f"paced/fifo/{pace}/{name}": [{"cpu_ns_per_message": cpu, "latency_p50_ns": p50}]
                for name, cpu, p50 in [("sluice", cost, latency), ("mutex", 10, 100)]})
            self.assertEqual([verdict.word for verdict in targets.judge(run)], words, pace)

    def test_a_size_must_keep_to_its_limit(self):
        for size, word in [(1200, "met"), (1201, "MISSED")]:
            run = results({"sluice": [size]}, "weight/memory/reply-channel", "bytes")
            self.assertEqual(self.words(run)["a fixed size"], word)
            self.assertIn("at most 1200 B", tables.report(run))

    def test_a_tail_must_be_no_longer_than_the_peers(self):
        for ours, word in [(900, "met"), (1100, "MISSED")]:
            run = Results(CONTEXT, {
                f"{PUSH_POP}/{name}": [{"items_per_second": 1, "call_p99.9_ns": tail}]
                for name, tail in [("sluice", ours), ("mutex", 1000)]})
            self.assertEqual(self.words(run)["mutex, a call's p99.9"], word)

    def test_a_share_is_judged_by_its_median(self):
        for shares, word in [([5, 31, 40], "met"), ([20, 29, 50], "MISSED")]:
            samples = [{"items_per_second": 1, "slowest_share_pct": share} for share in shares]
            run = Results(CONTEXT, {f"{PUSH_POP}/sluice": samples})
            self.assertEqual(self.words(run)["the slowest thread's share"], word)

    def test_a_target_can_be_against_another_row(self):
        for ours, word in [(13, "met"), (11, "MISSED")]:
            run = results({"blocking/1P1C/sluice": [ours], "try/1P1C/boost-spsc": [10]}, "spsc")
            self.assertEqual(self.words(run)["boost-spsc at try"], word)

    def test_the_short_run_has_both_sides_of_each_target_and_the_whole_headline(self):
        for text, is_needed in [
            ("fifo/try/8P8C/8B/cap1024/sluice@yield", True),
            ("fifo/try/8P8C/8B/cap1024/boost@yield", True),
            ("fifo/try/8P8C/8B/cap1024/ck@yield", False),
            (f"{PUSH_POP}/moodycamel-tokens", True),
            ("fifo/try/2P2C/8B/cap16/sluice@yield", False),
            ("fifo/try/2P2C/8B/cap1M/sluice@yield", True),
            ("fifo/try/2P2C/8B/cap1M/boost@yield", False),
        ]:
            self.assertEqual(targets.is_needed(Name.parse(text)), is_needed, text)
        across = targets.AgainstOtherRow("a/ours/.*", 1, "peer", "ours", "theirs")
        self.assertTrue(across.needs(Name.parse("a/theirs/b/peer")))
        self.assertFalse(across.needs(Name.parse("a/theirs/b/sluice")))

    def test_the_targets_name_the_processor(self):
        self.assertRegex(tables.report(results({"sluice": [1]})), "## Targets.*\n\nOn CPU, 2 cores")

    def test_a_target_without_its_peer_is_not_met(self):
        self.assertEqual(self.words(results({"sluice": [9], "ck": [1]}))["boost"], "not measured")

    def test_skipped_peers_are_named(self):
        self.assertIn("not installed: folly", tables.report(results({"sluice": [1]})))

    def test_a_change_counts_only_beyond_the_spread(self):
        before = results({"sluice": [8, 10, 12]})
        for after, word in [([9, 11, 13], "unclear"), ([19, 20, 21], "faster"), ([1, 2, 3], "slower")]:
            self.assertIn(word, tables.comparison(before, results({"sluice": after})))

    def test_instruction_budgets_have_a_little_slack(self):
        words = [instructions.verdict(count, 100) for count in (90, 103, 104, None)]
        self.assertEqual(words, ["under", "ok", "OVER", "GONE"])

    def test_where_there_are_budgets_every_path_keeps_to_one(self):
        with contextlib.redirect_stdout(io.StringIO()):
            instructions.hold_to({}, "gcc", {"new": 9})
            instructions.hold_to({"old": 5}, "gcc", {"old": 5})
            for counts, fault in [({"old": 5, "new": 9}, "new: NO BUDGET"), ({"old": 9}, "old: OVER"),
                                  ({"new": 5}, "old: GONE")]:
                with self.assertRaisesRegex(BenchError, fault):
                    instructions.hold_to({"old": 5}, "gcc", counts)


class Files(unittest.TestCase):
    ODD = "a|<b>&$x^$"

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_a_program_that_fails_or_crashes_fails_the_run(self):
        program = self.folder / "program"
        for ending in ("exit 1", "kill -KILL $$"):
            program.write_text(f"#!/bin/sh\necho why\n{ending}\n")
            program.chmod(0o700)
            with self.assertRaisesRegex(BenchError, "a/b failed.*\nwhy"):
                runner._run(program, ["a/b/c"], 0.01)

    def test_one_row_can_span_two_programs(self):
        for program, subject, speed in [("bench", "sluice", 6), ("bench-folly", "folly", 2)]:
            run = {"name": f"a/b/{subject}", "run_type": "iteration", "real_time": 1,
                   "time_unit": "ns", "items_per_second": speed}
            said = json.dumps({"context": {subject: "here"}, "benchmarks": [run]})
            (self.folder / program).write_text(
                f"#!/bin/sh\necho a/b/{subject}\n[ -z \"$3\" ] || echo '{said}' > \"${{3#*=}}\"\n")
            (self.folder / program).chmod(0o700)
        with contextlib.redirect_stderr(io.StringIO()):
            measured = runner.smoke_test(self.folder / "bench")
        self.assertAlmostEqual(measured.rows["a/b"].ratio("folly")[0], 3)
        self.assertLessEqual({"sluice", "folly"}, set(measured.context))

    def test_a_broken_file_is_refused_with_its_name_and_fault(self):
        def saved(rounds, name="a/b", **context):
            return json.dumps({"context": {**CONTEXT, **context}, "samples": {name: rounds}})

        good = [{"time_ns": 1}]
        for text, fault in [
            (saved(good)[:-1], "Expecting"),
            ("[]", "'samples' is missing"),
            (saved(good, cpu=None), "'cpu' is missing"),
            (saved(good, name="real_time"), "ROW/SUBJECT"),
            (saved([]), "'a/b' needs samples"),
            (saved([{"time_ns": 1, "other": "1"}]), "'a/b' needs samples"),
            (saved([{"time_ns": math.nan}]), "'a/b' needs samples"),
            (saved([{"other": 1}]), "'a/b' needs one kind"),
            (saved([{"p50_ns": 1}, {"time_ns": 1}]), "'a/b' needs one kind"),
        ]:
            (self.folder / "other.json").write_text(text)
            with self.subTest(text), self.assertRaisesRegex(BenchError, f"other.json is not.*{fault}"):
                Results.load(self.folder / "other.json")

    def test_reporting_an_older_run_keeps_the_latest_measurements(self):
        older, latest = self.folder / "older.json", self.folder / "results.json"
        results({"sluice": [1]}).save(older)
        results({"sluice": [2]}).save(latest)
        measured = latest.read_text()
        with contextlib.redirect_stdout(io.StringIO()):
            bench.report(bench.parse(["report", str(older), "--no-charts", f"--out={self.folder}"]))
        self.assertEqual(latest.read_text(), measured)

    def test_the_manual_takes_a_runs_figures_in_place_of_the_last(self):
        page = (bench.ROOT / "docs/performance.md").read_text(encoding="utf-8")
        first = manual.filled(page, results({"sluice": [6], "boost": [2]}))
        self.assertIn("| Against Boost.Lockfree |  | 3.00 |  |", first)
        second = results({"sluice": [8], "boost": [2]})
        self.assertEqual(manual.filled(first, second), manual.filled(page, second))
        with self.assertRaisesRegex(BenchError, "no '<!-- paced -->'"):
            manual.filled(page.replace("<!-- paced -->", ""), second)

    def test_names_stay_text_in_tables(self):
        self.assertIn(r"a\|\<b\>\&\$x^\$", tables.report(results({self.ODD: [1]})))

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_names_stay_text_in_charts(self):
        from report import charts

        charts.draw_all(results({self.ODD: [1, 2], "\x01": [1, 2]}), self.folder)
        self.assertIn(self.ODD, ElementTree.parse(self.folder / "fifo-try.svg").getroot().itertext())


if __name__ == "__main__":
    unittest.main()
