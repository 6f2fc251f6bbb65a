"""What scores and features add, on tables whose every row has a truth.

    python -m benchmarks.graded FOLDER [FOLDER ...] [--seeds 10] [--items 3000]

A table with verifiers is played at two calls an item after a warm start, without its features: with votes, with
votes and scores, and with scores alone. One with only features is played in stretches, with a fifth of it audited.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from ave_adapters.tables.matrices import MISSING
from ave_core.model.scales import ranks
from ave_sim.recorded.backtest import Trial, default_budget, in_memory, play, read_playable, split
from ave_sim.recorded.loop import Loop
from ave_sim.recorded.settings import Settings
from ave_sim.recorded.verdicts import VerdictRecord


def with_interval(values):
    return f"{fmean(values):.3f} ± {2 * stdev(values) / math.sqrt(len(values)):.3f}"


def errors(matrix, seed, items):
    sample = replace(matrix, features={}).take(np.random.default_rng(seed).permutation(len(matrix.items))[:items])
    heard = {
        "votes": replace(sample, scores=np.full_like(sample.scores, np.nan)),
        "votes and scores": sample,
        "scores alone": replace(sample, cells=np.full_like(sample.cells, MISSING)),
    }
    settings = Settings(default_budget(sample))
    return {name: play(table, settings, Trial(seed, history=0.3)).score["error"] for name, table in heard.items()}


def auc(matrix, seed, items):
    """The chance that a defect's `p_defect`, from before its label, is above a good item's."""
    start = np.random.default_rng(seed).integers(max(len(matrix.items) - items, 1))
    stretch = matrix.take(np.arange(start, min(start + items, len(matrix.items))))
    rows = split(stretch, Trial(seed, history=0.0))
    loop = Loop(VerdictRecord(stretch, Settings(budget=1.0), rows), in_memory(), "graded")
    loop.play({"seed": seed, "audit_rate": 0.2, "escape_cost": 1.0}, rows.scored.tolist())
    p_defect, good = np.array([(one.p_defect, one.good) for one in loop.attempts.values()]).T
    return {"AUC": ranks(p_defect[good == 0], np.sort(p_defect[good == 1])).mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--items", type=int, default=3000)
    args = parser.parse_args()
    for folder in args.folders:
        table = read_playable(folder)
        measure = auc if np.isnan(table.scores).all() else errors
        runs = [measure(table, seed, args.items) for seed in range(args.seeds)]
        print(folder.name, *(f"{name} {with_interval([run[name] for run in runs])}" for name in runs[0]), sep="; ")
