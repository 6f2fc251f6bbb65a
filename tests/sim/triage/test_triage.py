import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from ave_adapters.tables.formats import read_table
from ave_adapters.tables.matrices import MISSING, Member, Verdicts
from ave_adapters.tables.writing import write_table
from ave_cli.main import main
from ave_sim.triage.cuts import Cut
from ave_sim.triage.pass_rate import pass_rate
from ave_sim.triage.sample import Sample
from ave_sim.triage.triage import Targets, triage

TARGETS = Targets(escape=0.1, false_reject=0.1)


def world(seed, rows=1500, skill=1.5, good_share=0.6, labelled_share=0.25):
    """Three judges that share an item's difficulty; the last scores defects higher. Returns the whole truth too."""
    rng = np.random.default_rng(seed)
    good, labelled = rng.random(rows) < good_share, rng.random(rows) < labelled_share
    scores = ((skill * good + rng.normal(0, 0.5, rows))[:, None] + rng.normal(size=(rows, 3))) * [1, 10, -1]
    matrix = Verdicts(
        items=[f"i{row}" for row in range(rows)],
        task_classes=[""] * rows,
        members=[Member(name) for name in "abc"],
        cells=np.full((rows, 3), MISSING, dtype=np.int8),
        scores=scores,
        labelled=labelled,
        good=good & labelled,
        probe_kinds=[""] * rows,
        authors=[None] * rows,
    )
    return matrix, good


def with_labels(matrix, good, labelled):
    return replace(matrix, labelled=labelled, good=good & labelled)


def is_over(result, good):
    escapes, false_rejects = (result.accepted & ~good).sum(), (result.rejected & good).sum()
    return escapes > 0.1 * result.accepted.sum() or false_rejects > 0.1 * result.rejected.sum()


def decided(result):
    return (result.accepted | result.rejected).sum() / result.open_rows.sum()


def test_the_targets_and_the_interval_hold_over_many_tables():
    results = [(triage(matrix, TARGETS), good) for matrix, good in map(world, range(25))]
    assert sum(is_over(*each) for each in results) <= 4
    assert sum(result.pass_rate.low <= good.mean() <= result.pass_rate.high for result, good in results) >= 20
    assert np.mean([decided(result) for result, _ in results]) > 0.35


def test_judges_that_know_nothing_accept_nothing_just_over_the_target():
    tables = [world(seed, skill=0, good_share=0.87) for seed in range(15)]
    assert sum(is_over(triage(matrix, TARGETS), good) for matrix, good in tables) <= 1


def test_the_labels_that_it_asks_for_keep_the_targets_and_decide_more():
    before, after, over = 0, 0, 0
    for matrix, good in (world(seed, labelled_share=0.08) for seed in range(10)):
        result = triage(matrix, TARGETS)
        before += result.accepted.sum() + result.rejected.sum()
        labelled = matrix.labelled.copy()
        labelled[result.label_next(200)] = True
        result = triage(with_labels(matrix, good, labelled), TARGETS)
        after, over = after + result.accepted.sum() + result.rejected.sum(), over + is_over(result, good)
    assert after > 1.2 * before and over <= 2


def test_one_judge_that_votes_decides_equal_rows_alike():
    matrix, good = world(0)
    votes = good ^ (np.random.default_rng(1).random(len(good)) < 0.03)
    result = triage(
        replace(
            matrix.only(np.arange(1)), cells=votes[:, None].astype(np.int8), scores=np.full((len(good), 1), np.nan)
        ),
        TARGETS,
    )
    assert (result.accepted == (votes & ~matrix.labelled)).all() and (
        result.rejected == (~votes & ~matrix.labelled)
    ).all()


def test_a_row_that_no_judge_saw_needs_a_person():
    matrix, _ = world(0, good_share=0.99)
    matrix.scores[::10] = np.nan
    result = triage(matrix, TARGETS)
    assert result.accepted.sum() > 900 and not result.accepted[::10].any()


def test_a_column_that_comes_with_the_labels_is_left_out():
    matrix, good = world(0)
    matrix.scores[:, 0] = np.where(matrix.labelled, good, np.nan)
    result = triage(matrix, TARGETS)
    assert "'a'" in result.matrix.notes[0] and not is_over(result, good)


def test_labels_that_are_plainly_not_random_are_called_out():
    matrix, good = world(0)
    first = np.arange(1500) < 500
    assert "bunched" in triage(with_labels(matrix, good, first), TARGETS).warnings[0]
    assert (
        "every label says defective" in triage(with_labels(matrix, good, matrix.labelled & ~good), TARGETS).warnings[0]
    )
    new = np.arange(1500) % 3 == 0
    classed = replace(
        with_labels(matrix, good, matrix.labelled & ~new), task_classes=np.where(new, "new", "old").tolist()
    )
    result = triage(classed, TARGETS)
    assert "no label fell on 'new'" in result.warnings[0] and result.for_a_person[new].all()
    assert triage(matrix, TARGETS).warnings == []


def test_the_test_of_a_cut_is_fishers():
    """Two defects in 30 labels, if the 50 other rows held six, which is the least that is over a tenth."""
    ways = sum(math.comb(8, found) * math.comb(72, 30 - found) for found in range(3))
    assert Cut(0, rows=50, labels=30, found=2 / 30, expected=0).chance_over(0.1) == pytest.approx(
        ways / math.comb(80, 30)
    )


def test_the_pass_rate_is_never_certain_until_every_row_is_labelled():
    clean = pass_rate(Sample(np.zeros(30), np.zeros(30, dtype=bool), np.zeros(3000)), 0.9)
    assert 0.88 < clean.low < 0.93 and clean.high == 1
    whole = pass_rate(Sample(np.zeros(4), np.arange(4) < 1, np.zeros(0)), 0.9)
    assert (whole.low, whole.high) == (0.75, 0.75)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(name, *options, status=0):
        assert main(["triage", name, "--escape-target", "0.1", *options]) == status
        return capsys.readouterr()

    return command


def columns(rows=600):
    matrix, good = world(0, rows, skill=3, labelled_share=0.4)
    truth = [bool(value) if known else None for value, known in zip(good, matrix.labelled, strict=True)]
    scores = dict(zip("abc", matrix.scores.round(4).T.tolist(), strict=True))
    return {"item": matrix.items, "answer": ["=1+1", *["some words"] * (rows - 1)], "truth": truth, **scores}


def test_every_format_is_written_back_with_the_same_decisions(run, tmp_path):
    tables = []
    for suffix in ("csv", "jsonl", "xlsx", "parquet"):
        write_table(tmp_path / f"scored.{suffix}", columns())
        assert "drawn at random or by AVE" in run(f"scored.{suffix}").out
        tables.append(read_table(tmp_path / f"scored-triaged.{suffix}"))
    assert list(tables[0].columns) == [*columns(), "ave_decision", "p_defect", "ave_label_next"]
    assert {"accept", "reject", "labelled"} <= set(tables[0].columns["ave_decision"])
    assert all(
        [table.names(h, "") for h in table.columns] == [tables[0].names(h, "") for h in tables[0].columns]
        for table in tables
    )
    assert tables[0].columns["answer"][0] == "'=1+1"


def test_its_own_output_is_read_again_and_nothing_is_overwritten(run, tmp_path):
    write_table(tmp_path / "scored.csv", columns())
    first = json.loads(run("scored.csv", "--json").out)
    assert json.loads(run("scored-triaged.csv", "--json").out) == first | dict.fromkeys(
        ("output", "label_in"), "scored-triaged-2.csv"
    )
    assert (tmp_path / "scored-triaged.csv").read_bytes() == (tmp_path / "scored-triaged-2.csv").read_bytes()
    assert "is the input" in run("scored.csv", "-o", "./scored.csv", status=2).err


def test_each_row_of_a_long_table_gets_its_items_decision(run, tmp_path):
    wide = columns()
    long = {name: wide[name] * 3 for name in ("item", "truth")}
    write_table(
        tmp_path / "long.csv", long | {"judge": sorted("abc" * 600), "score": wide["a"] + wide["b"] + wide["c"]}
    )
    write_table(tmp_path / "wide.csv", wide)
    found = [list(csv.DictReader(run(name, "-o", "-").out.splitlines())) for name in ("long.csv", "wide.csv")]
    assert [row["ave_decision"] for row in found[0]] == [row["ave_decision"] for row in found[1]] * 3


@pytest.mark.parametrize(
    ("truths", "advice"),
    [(",,,", "No item has a label yet"), ("1,,,0", "at least 29 labels"), ("1,1,0,0", "nothing to decide")],
)
def test_a_tiny_table_decides_nothing_and_says_why(run, tmp_path, truths, advice):
    (tmp_path / "tiny.csv").write_text("truth,judge\n" + "".join(f"{truth},1\n" for truth in truths.split(",")))
    assert advice in run("tiny.csv").out
    assert set(read_table(tmp_path / "tiny-triaged.csv").columns["ave_decision"]) <= {"needs a person", "labelled"}
