"""The strongest simple rival to an escape target: certify a classifier once, with MAPIE's Learn then Test.

    uv run --group benchmarks python -m benchmarks.certify [--seeds 10]

It meets the steady team of `benchmarks.targets`, and sees every verifier's score on every pull request. People judge
the first part of the work, and the certified classifier decides what it can of the rest.
"""

import argparse
import math
import warnings
from statistics import fmean

import numpy as np

from benchmarks.graded import with_interval
from benchmarks.targets import FALSE_REJECT_TARGET, SCENARIOS
from benchmarks.team import Team
from benchmarks.triage import LEARN_THEN_TEST, learn_then_test

JUDGED_SHARES = (0.1, 0.2, 0.3, 0.5)


def design(requests):
    answers = [
        [result.get("score", result["verdict"] == "accept") for result in one.results.values()] for one in requests
    ]
    workers = np.array([one.worker for one in requests])
    columns = np.column_stack(
        [answers, [math.log(one.lines) for one in requests], workers[:, None] == np.unique(workers)]
    )
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)


def share_alone(requests, judged_share, method, target):
    inputs, good = design(requests), np.array([one.good for one in requests])
    known, rest = np.split(np.arange(len(good)), [round(judged_share * len(good))])
    accepted = learn_then_test(inputs, good, known, rest, target, 0.9, method)
    rejected = learn_then_test(inputs, ~good, known, rest, FALSE_REJECT_TARGET, 0.9, method)
    return (accepted | rejected).sum() / len(good)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    warnings.filterwarnings("ignore", module="mapie")  # it warns whenever it finds no threshold
    steady = SCENARIOS["steady"]
    runs = [[team.draw() for _ in range(steady.requests)] for team in map(Team, range(parser.parse_args().seeds))]
    for name, method in LEARN_THEN_TEST.items():
        found = {share: [share_alone(run, share, method, steady.target) for run in runs] for share in JUDGED_SHARES}
        best = max(found, key=lambda share: fmean(found[share]))
        print(f"{name}: decides {with_interval(found[best])} alone, at best, when people judge the first {best:.0%}")
