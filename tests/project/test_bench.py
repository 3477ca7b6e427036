"""The benchmark's estimates are right where the answer is known, and reach the manual."""

import random
import re
from statistics import fmean

import pytest

from bench import markdown
from bench.estimate import estimate
from bench.measurements import MEASUREMENTS
from bench.stalls import cost_of_a_sample
from bench.table import Row
from support import ROOT


def machine_stalls(chance):
    """Many short ones, and a few very long."""
    short = [int(chance.lognormvariate(8.5, 0.7)) for _ in range(chance.randint(1900, 2300))]
    return short + [chance.randint(10**6, 10**7) for _ in range(chance.randint(0, 5))]


@pytest.mark.parametrize(("cost_ns", "samples"), [(7000, 7500), (30000, 750), (700000, 750)])
def test_the_machines_own_stalls_are_taken_out(cost_ns, samples):
    chance = random.Random(1)
    caused = [int(chance.gauss(cost_ns, cost_ns / 10)) for _ in range(samples)]
    cost = cost_of_a_sample(caused + machine_stalls(chance), machine_stalls(chance), samples)
    assert cost.median_ns == pytest.approx(cost_ns, rel=0.03)


def twin_rounds(chance, slowdown):
    """Each twin has a speed of its own, turns are noisy, and the machine stalls one in twenty."""

    def turn():
        return chance.lognormvariate(0, 0.02) * (3 if chance.random() < 0.05 else 1)

    def one_round():
        bias = chance.lognormvariate(0, 0.01)
        return {job: [(1 + slowdown) * bias * turn() / turn() for _ in range(4)] for job in "ab"}

    return [one_round() for _ in range(16)]


@pytest.mark.parametrize("slowdown", [0, 0.02])
def test_the_margin_of_a_slowdown_holds_the_truth_95_times_in_100(slowdown):
    chance = random.Random(1)
    results = [estimate(twin_rounds(chance, slowdown)) for _ in range(200)]
    assert 184 <= sum(abs(each.ratio - 1 - slowdown) <= each.margin for each in results) <= 197
    assert fmean(each.ratio for each in results) == pytest.approx(1 + slowdown, abs=0.001)
    assert fmean(each.margin for each in results) < 0.01


def test_results_replace_their_own_table_and_nothing_else(tmp_path):
    page = tmp_path / "page.md"
    other = "<!-- bench: heap-2 -->\nkept\n<!-- end -->\n"
    page.write_text(f"{other}<!-- bench: heap -->\nold\n<!-- end -->\n{other}")
    rows = [Row("pause", "2.5", "<= 2", False), Row("memory", "0.5", "< 1", True)]
    markdown.replace(page, "heap", markdown.table("heap", rows))
    table = (
        "| `heap` | Measured | Target |\n|---|---|---|\n"
        "| pause | **2.5** | ≤ 2 |\n| memory | 0.5 | < 1 |\n"
    )
    assert page.read_text() == f"{other}<!-- bench: heap -->\n\n{table}\n<!-- end -->\n{other}"


def test_the_manual_has_a_place_for_every_measurement():
    page = (ROOT / "docs" / "performance.md").read_text()
    assert re.findall(r"<!-- bench: (.*) -->", page) == ["machine", *MEASUREMENTS]
