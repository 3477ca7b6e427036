"""Estimates a slowdown, and how uncertain it is, from the times of neighbouring turns."""

from __future__ import annotations

import math
from statistics import fmean, geometric_mean, pvariance
from typing import Mapping, NamedTuple, Sequence

# For each job, the profiled twin's time over the bare twin's, in each pair of turns.
Round = Mapping[str, Sequence[float]]

TRIMMED = 0.2  # at each end, since the machine itself stalls some turns of either twin
FEWEST_ROUNDS = 4  # that give a margin


class Estimate(NamedTuple):
    ratio: float  # the geometric mean of the jobs
    margin: float | None  # half the width of its 95% confidence interval
    jobs: dict[str, float]


def trimmed_mean(ratios: Sequence[float]) -> float:
    cut = int(len(ratios) * TRIMMED)
    return math.exp(fmean(map(math.log, sorted(ratios)[cut : len(ratios) - cut])))


def ratios_by_job(rounds: Sequence[Round]) -> dict[str, float]:
    return {job: trimmed_mean([r for each in rounds for r in each[job]]) for job in rounds[0]}


def estimate(rounds: Sequence[Round]) -> Estimate:
    """The margin is a jackknife's over whole rounds, because the turns of one round share their
    two processes, and one process can be a little faster than its twin for as long as it lives.
    """
    jobs, count = ratios_by_job(rounds), len(rounds)
    margin = None
    if count >= FEWEST_ROUNDS:
        without_one = [ratios_by_job([*rounds[:i], *rounds[i + 1 :]]) for i in range(count)]
        freedom = count - 1
        variance = freedom * pvariance([geometric_mean(each.values()) for each in without_one])
        student_t = 1.96 + 2.4 / freedom + 3 / freedom**2  # within 3% of the true quantile
        margin = student_t * math.sqrt(variance)
    return Estimate(geometric_mean(jobs.values()), margin, jobs)
