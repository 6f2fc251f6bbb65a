"""`ave triage` beside MAPIE's Learn-then-Test and ppi-python, on tables whose every row has a truth.

    uv run --group benchmarks python -m benchmarks.triage FOLDER [FOLDER ...]

Each draw keeps the labels of a random share of the rows. The rivals get the same labels, and a ridge logistic
regression on the same columns.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from mapie.risk_control import BinaryClassificationController
from ppi_py import crossppi_mean_ci, ppi_mean_ci
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from ave_adapters.tables.reading import read_matrix
from ave_sim.triage.triage import Targets, triage

FOLDS = 5
LEARN_THEN_TEST = {"MAPIE": "bonferroni_holm", "MAPIE, split fixed sequence": "split_fixed_sequence"}


def design(matrix):
    """Scores and numeric features as ranks, votes as they are, and a column for each class and author."""

    def ranks(values):
        found = rankdata(np.array(values, dtype=float), nan_policy="omit")
        return np.nan_to_num(found / len(found) - 0.5) * 12**0.5

    numeric = [column for column in matrix.features.values() if not any(isinstance(cell, str) for cell in column)]
    columns = [*map(ranks, [*matrix.scores.T, *numeric]), *np.where(matrix.cells < 0, 0, matrix.cells - 0.5).T]
    for names in (np.array(matrix.task_classes), np.array([getattr(author, "name", "") for author in matrix.authors])):
        columns += [2.0 * (names == name) for name in np.unique(names)]
    return np.column_stack(columns)


def fitted(inputs, truth):
    return LogisticRegression(C=0.1).fit(inputs, truth)


def learn_then_test(inputs, truth, known, rest, target, confidence, method):
    """The rows called `truth`. Half of the labels fit the model, and the others calibrate it."""
    train, calibrate = known[::2], known[1::2]
    model = fitted(inputs[train], truth[train])
    controller = BinaryClassificationController(
        model.predict_proba, "precision", 1 - target, confidence, fwer_method=method
    )
    if method == "split_fixed_sequence":
        controller.learn_fixed_sequence_order(inputs[train], truth[train].astype(int))
    controller.calibrate(inputs[calibrate], truth[calibrate].astype(int))
    if controller.best_predict_param is None:
        return np.zeros(len(rest), dtype=bool)
    return controller.predict(inputs[rest]).astype(bool)


def ppi_intervals(inputs, good, known, rest, confidence):
    """PPI++ and cross-PPI, both with every label, through predictions that were made without it."""
    held_out, elsewhere = np.empty(len(known)), np.empty((len(rest), FOLDS))
    for fold in range(FOLDS):
        train = np.delete(known, slice(fold, None, FOLDS))
        model = fitted(inputs[train], good[train])
        held_out[fold::FOLDS] = model.predict_proba(inputs[known[fold::FOLDS]])[:, 1]
        elsewhere[:, fold] = model.predict_proba(inputs[rest])[:, 1]
    labels = good[known].astype(float)
    return {
        "ppi-python, PPI++": ppi_mean_ci(labels, held_out, elsewhere.mean(axis=1), alpha=1 - confidence),
        "ppi-python, cross-PPI": crossppi_mean_ci(labels, held_out, elsewhere, alpha=1 - confidence),
    }


def one_draw(matrix, inputs, share, targets, seed):
    order = np.random.default_rng(seed).permutation(len(matrix.items))
    known, rest = np.split(order, [round(share * len(order))])
    labelled, good = np.isin(np.arange(len(order)), known), matrix.good
    ours = triage(replace(matrix, labelled=labelled, good=good & labelled), targets)
    decisions = {"AVE": (ours.accepted[rest], ours.rejected[rest])}
    for name, method in LEARN_THEN_TEST.items():
        decisions[name] = [
            learn_then_test(inputs, truth, known, rest, target, targets.confidence, method)
            for truth, target in ((good, targets.escape), (~good, targets.false_reject))
        ]
    for name, (accepted, rejected) in decisions.items():
        escapes, false_rejects = (accepted & ~good[rest]).sum(), (rejected & good[rest]).sum()
        over = escapes > targets.escape * accepted.sum() or false_rejects > targets.false_reject * rejected.sum()
        yield name, {"decided": (accepted | rejected).mean(), "accepted": accepted.mean(), "over a target": over}
    intervals = {"AVE's pass rate": (ours.pass_rate.low, ours.pass_rate.high)}
    for name, bounds in (intervals | ppi_intervals(inputs, good, known, rest, targets.confidence)).items():
        low, high = np.ravel(bounds)
        yield name, {"width": high - low, "covers": low <= good.mean() <= high}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--labelled", type=float, default=0.2)
    parser.add_argument("--escape-target", type=float, default=0.2)
    parser.add_argument("--false-reject-target", type=float, default=0.1)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", module="mapie")  # it warns whenever it finds no threshold
    targets = Targets(args.escape_target, args.false_reject_target, confidence=0.9)
    for path in args.tables:
        matrix, results = read_matrix(path).known(), defaultdict(list)
        inputs = design(matrix)
        for seed in range(args.first_seed, args.first_seed + args.draws):
            for name, figures in one_draw(matrix, inputs, args.labelled, targets, seed):
                results[name].append(figures)
        print(f"{path.name}: {len(matrix.items)} rows, {args.draws} draws")
        for name, draws in results.items():
            print(f"  {name:30}", *(f"{key} {fmean(draw[key] for draw in draws):.4f}" for key in draws[0]), sep="  ")


if __name__ == "__main__":
    main()
