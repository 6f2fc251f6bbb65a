"""CPU seconds of `ave triage`, `ave gate-audit` and `ave backtest`, start-up included, on generated tables.

python -m benchmarks.recorded
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ONE_RUN = ("--seeds", "1", "--start", "warm", "--targets", "none")
TRIAGE = ("triage", "--escape-target", "0.05")
CASES = (
    (2_000, 10, TRIAGE),
    (100_000, 20, TRIAGE),
    (100, 5, ("gate-audit",)),
    (2_000, 10, ("gate-audit",)),
    (2_000, 10, ("gate-audit", "--plot", "audit.png")),
    (100_000, 20, ("gate-audit",)),
    (2_000, 500, ("gate-audit",)),
    (100, 5, ("backtest", *ONE_RUN)),
    (2_000, 10, ("backtest", *ONE_RUN)),
    (2_000, 10, ("backtest", *ONE_RUN, "--data-dir", "journal")),
    (100_000, 20, ("backtest", *ONE_RUN)),
)


def write_matrix(folder: Path, items: int, verifiers: int) -> None:
    """Each verifier errs at a rate of its own, and all err together on one item in twenty."""
    rng = np.random.default_rng(0)
    good = rng.random((items, 1)) < 0.6
    wrong = (rng.random((items, verifiers)) < rng.uniform(0.05, 0.3, verifiers)) | (rng.random((items, 1)) < 0.05)
    names = [f"v{index}" for index in range(verifiers)]
    listed = [f"{name},f{index % 5},{rng.uniform(0.5, 3):.2f}" for index, name in enumerate(names)]
    (folder / "verifiers.csv").write_text("\n".join(["verifier,family,cost", *listed]))
    rows = np.column_stack([np.arange(items), np.arange(items) % 4, good, good ^ wrong])
    header = ",".join(["item", "task_class", "truth", *names])
    np.savetxt(folder / "verdicts.csv", rows, fmt="%d", delimiter=",", header=header, comments="")


def write_scores(folder: Path, items: int, verifiers: int) -> None:
    """Judges of unequal skill that share each item's difficulty, and the truth of a fifth of the items."""
    rng = np.random.default_rng(0)
    good = rng.random((items, 1)) < 0.7
    scores = (
        good * rng.uniform(0.5, 2, verifiers) + rng.normal(0, 0.6, (items, 1)) + rng.normal(size=(items, verifiers))
    )
    truth = np.where(rng.random((items, 1)) < 0.2, good, np.nan)
    header = ",".join(["item", "truth", *(f"v{index}" for index in range(verifiers))])
    rows = np.column_stack([np.arange(items), truth, scores])
    np.savetxt(folder / "scores.csv", rows, fmt="%.7g", delimiter=",", header=header, comments="")


def main() -> None:
    for items, verifiers, words in CASES:
        with tempfile.TemporaryDirectory() as folder:
            (write_scores if words == TRIAGE else write_matrix)(Path(folder), items, verifiers)
            before = os.times()
            subprocess.run([sys.executable, "-m", "ave_cli", *words, "."], cwd=folder, check=True, capture_output=True)
            after = os.times()
        cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
        print(f"{items:>7,} items {verifiers:>3} verifiers {cpu_s:6.1f} s  ave {' '.join(words)}", flush=True)


if __name__ == "__main__":
    main()
