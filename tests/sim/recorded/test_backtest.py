import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from ave_cli.main import main, replay_main
from ave_sim.recorded.backtest import Trial, in_memory, play, read_playable, split
from ave_sim.recorded.outcomes import best_order
from ave_sim.recorded.settings import Settings
from ave_sim.recorded.summary import summarise
from tests.sim.recorded.made_up import write_outcomes, write_rows, write_verdicts


def overheard(matrix, settings, trial):
    """The run, and each batch with its outputs."""
    engine, talk = in_memory(), []

    def exchange(batch):
        talk.append((batch, engine(batch)))
        return talk[-1][1]

    return play(matrix, settings, trial, exchange), talk


def backtest(capsys, folder, *options):
    assert (
        main(
            ["backtest", str(folder), "--json", "--seeds", "1", "--jobs", "1", "--targets", "none", *map(str, options)]
        )
        == 0
    )
    return json.loads(capsys.readouterr().out)


def policies(start):
    return {policy["policy"]: policy for policy in start["policies"]}


@pytest.mark.parametrize("history", [0, 0.3])
def test_the_engine_sees_only_what_it_paid_for(tmp_path, history):
    matrix, settings, trial = read_playable(write_verdicts(tmp_path, missing=0.05)), Settings(2), Trial(1, history)
    run, talk = overheard(matrix, settings, trial)
    outputs = [output for _, answers in talk for output in answers]
    rows, columns = {name: row for row, name in enumerate(matrix.items)}, [m.name for m in matrix.members]
    bought, audited = np.zeros(matrix.cells.shape, dtype=bool), np.zeros(len(rows), dtype=bool)
    for output in outputs:
        if output["type"] == "VerificationPlan":
            bought[rows[output["work_unit_id"]], [columns.index(name) for name in output["verifier_ids"]]] = True
        elif output["type"] == "Recommendation" and output["audit"]:
            audited[rows[output["work_unit_id"]]] = True
    assert run.score["cost"] == pytest.approx((bought * matrix.costs).sum() / run.items)
    assert run.score["audits"] == audited.sum() > 0
    known = split(matrix, trial).history
    assert not bought[known].any() and run.items == 200 - len(known)
    bought[known], audited[known] = True, True
    assert not bought.all()
    # With every other verdict and truth reversed, the engine is sent the very same events.
    cells = np.where(bought, matrix.cells, matrix.cells != 1).astype(np.int8)
    other = replace(matrix, cells=cells, good=np.where(audited, matrix.good, ~matrix.good))
    assert overheard(other, settings, trial)[1] == talk


def test_an_outcome_is_seen_only_after_its_attempt(tmp_path):
    matrix, settings, trial = read_playable(write_outcomes(tmp_path)), Settings(2), Trial(0, 0)
    run, talk = overheard(matrix, settings, trial)
    tried, columns = np.zeros(matrix.cells.shape, dtype=bool), [member.name for member in matrix.members]
    for event in (event for batch, _ in talk for event in batch if event["type"] == "Candidate"):
        tried[matrix.items.index(event["work_unit_id"]), columns.index(event["worker_id"])] = True
    assert run.score["solved"] == (tried & (matrix.cells == 1)).any(axis=1).mean()
    other = replace(matrix, cells=np.where(tried, matrix.cells, 1 - matrix.cells).astype(np.int8))
    assert overheard(other, settings, trial)[1] == talk


@pytest.mark.parametrize("told", [True, False])
def test_each_item_comes_from_its_recorded_author(tmp_path, told):
    _, talk = overheard(read_playable(write_verdicts(tmp_path, 40)), Settings(2, authors=told), Trial(0, 0))
    made = {e["work_unit_id"]: e["worker_id"] for batch, _ in talk for e in batch if e["type"] == "Candidate"}
    assert made == {f"i{row}": f"w{row % 3}" if told else "unnamed author" for row in range(40)}


def test_the_fixed_rules_on_verdicts_by_hand(tmp_path, capsys):
    write_rows(
        tmp_path / "verifiers.csv", [("verifier", "family", "cost"), ("a", "x", 1), ("b", "x", 1), ("c", "y", 4)]
    )
    rows = [(1, 1, 1, 1, 1), (2, 1, 1, 1, 0), (3, 0, 1, 0, 1), (4, 0, 0, 1, ""), (5, 0, 0, 1, 1)]
    write_rows(tmp_path / "verdicts.csv", [("item", "truth", "a", "b", "c"), *rows])
    report = backtest(capsys, tmp_path, "--start", "cold", "--panel", "b, c", "--accept-on", 1)
    found = {name: (p["escapes"], p["false_rejects"], p["cost"]) for name, p in policies(report["starts"][0]).items()}
    del found["AVE"]
    assert found == {
        "majority of all 3": (3, 0, 6),
        "your panel": (3, 0, 5),
        "two families, both must accept": (1, 1, 5),
        "best single in hindsight": (1, 0, 1),
        "best panel in budget in hindsight": (0, 0, 2),
    }
    assert report["settings"]["budget"] == 4 and "1 of 15 cells are empty" in report["notes"][0]


def test_the_fixed_rules_on_outcomes_by_hand(tmp_path, capsys):
    write_rows(tmp_path / "workers.csv", [("worker", "cost"), ("cheap", 1), ("dear", 8)])
    write_rows(tmp_path / "outcomes.csv", [("task", "cheap", "dear"), (1, 1, 1), (2, 1, ""), (3, 0, 1), (4, 0, 1)])
    report = backtest(capsys, tmp_path, "--start", "cold", "--panel", "dear,cheap", "--budget", 5)
    found = {name: (p["solved"], p["cost"]) for name, p in policies(report["starts"][0]).items() if name != "AVE"}
    assert found == {
        "cheapest worker": (0.5, 1),
        "your order": (1, 8.25),
        "best worker in hindsight": (0.75, 8),
        "best order in budget in hindsight": (1, 5),
    }


@pytest.mark.parametrize("seed", range(10))
def test_the_best_order_is_the_best_of_all_orders(seed):
    rng = np.random.default_rng(seed)
    solved, costs = rng.random((50, 5)) < rng.uniform(0.2, 0.7, 5), rng.uniform(0.1, 2, 5)

    def result(order):
        left, cost = np.ones(50, dtype=bool), 0
        for worker in order:
            left, cost = left & ~solved[:, worker], cost + left.mean() * costs[worker]
        return left.sum() if cost <= 1.5 else 99

    every = [order for size in range(4) for order in permutations(range(5), size)]
    assert result(best_order(solved, costs, 3, 1.5)) == min(map(result, every))


def test_warm_advice_beats_the_majority_within_its_budget(tmp_path, capsys):
    start = backtest(capsys, write_verdicts(tmp_path, 500), "--start", "warm", "--budget", 3)["starts"][0]
    ours, majority = policies(start)["AVE"], policies(start)["majority of all 5"]
    assert ours["error"] < majority["error"] / 2 and ours["undecided"] == 0 and not start["over_budget"]
    assert start["calibration"]["actual_escapes"] == ours["escapes"]


def test_figures_that_look_bad_come_with_their_cause(tmp_path, capsys):
    folder = write_verdicts(tmp_path, 60)
    report = backtest(capsys, folder, "--start", "cold", "--targets", "0.05")
    report["autonomy"]["rows"][0] |= {"rejected": 5 / 60, "false_reject_rate": 0.2}
    report["starts"][0]["policies"][0]["escalated"] = 60
    text = summarise("table", report)
    assert "false rejects are over their target: 1.0 of 5 rejected alone" in text
    assert "escape target  unread" in text and "decided alone and not audited" in text
    assert "Nobody answers an escalation in these runs" in text


def test_a_looser_target_leaves_more_to_ave_and_the_plot_is_drawn(tmp_path, capsys):
    folder, plot = write_verdicts(tmp_path, 500), tmp_path / "targets.svg"
    report = backtest(capsys, folder, "--start", "warm", "--history", 0.5, "--targets", "0.2,0.001", "--plot", plot)
    strict, loose = report["autonomy"]["rows"]
    assert (strict["escape_target"], strict["accepted"], strict["escape_rate"]) == (0.001, 0, None)
    assert loose["alone"] > strict["alone"] + 0.3 and loose["escape_rate"] <= 0.2
    assert loose["alone"] + loose["escalated"] + loose["audited"] == pytest.approx(1)
    assert "unread" in plot.read_text()


def test_one_table_of_features_is_played_in_the_order_of_its_times(tmp_path, capsys):
    rows = [(f"c{row}", int(row % 4 > 0), 500 - row, 10 if row % 4 else 900) for row in range(300)]
    write_rows(table := tmp_path / "commits.csv", [("sha", "ok", "time", "lines"), *rows])
    columns = "--item-column", "sha", "--truth-column", "ok", "--feature-columns", "lines"
    report = backtest(capsys, table, *columns, "--start", "warm", "--history", 0.5, "--targets", 0.1)
    assert report["ordered"] and "features alone" in report["notes"][-1]
    assert report["autonomy"]["rows"][0]["alone"] > 0.4


def test_the_currency_changes_only_the_cost(tmp_path, capsys):
    plain, scaled = (
        backtest(capsys, write_verdicts(tmp_path / str(scale), 100, cost_scale=scale))["starts"][1]["runs"][0]
        for scale in (1, 1024)
    )
    assert scaled == plain | {"cost": pytest.approx(1024 * plain["cost"])}


def test_processes_change_nothing(tmp_path, capsys):
    folder = write_outcomes(tmp_path, 60)
    assert backtest(capsys, folder, "--seeds", 2, "--jobs", 2) == backtest(capsys, folder, "--seeds", 2)


@pytest.mark.parametrize("write", [write_verdicts, write_outcomes])
def test_a_journal_gives_the_same_result_and_replays(tmp_path, capsys, write):
    folder, journal = write(tmp_path / "matrix", 60), tmp_path / "journal"
    in_process, *stored = (backtest(capsys, folder, *options) for options in ([], *[["--data-dir", journal]] * 2))
    for report in stored:
        assert [start["policies"] for start in report["starts"]] == [s["policies"] for s in in_process["starts"]]
    assert replay_main(["--data-dir", str(journal), "--quiet", "--jobs", "1"]) == 0
    assert capsys.readouterr().err.count("is identical") == 4


def test_the_table_says_what_was_not_decided(tmp_path, capsys):
    # One family cannot meet the floor of two, so nothing can be accepted.
    write_rows(tmp_path / "verdicts.csv", [("item", "truth", "\x1b[2Ja"), *((row, 1, 1) for row in range(20))])
    assert main(["backtest", str(tmp_path), "--risk", "0.3", "--seeds", "2", "--jobs", "1"]) == 0
    out = capsys.readouterr().out
    assert "Scored as not accepted" in out and "1.000 ± 0.000" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--panel", "sharp,blunt"], "'blunt'"),
        (["--panel", "sharp,sharp"], "twice"),
        (["--panel", "sharp", "--accept-on", "2"], "at least that many"),
        (["--start", "warm"], "no history"),
        (["--data-dir", "x", "--brokers", "y:1"], "not both"),
    ],
)
def test_bad_options_are_named(tmp_path, capsys, options, message):
    assert main(["backtest", str(write_verdicts(tmp_path, 3)), *options]) == 2
    assert message in capsys.readouterr().err
