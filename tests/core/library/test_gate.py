import asyncio
import errno
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest

from ave_core import ENGINE_VERSION, Check, Gate
from ave_core.errors import AveError
from ave_core.library import dialogue
from tests.core.library.samples import CHECKS, GOOD, SAVED, UNLABELLED, history, play, work


def wrong_share(items, decisions, action):
    alone = [item.good != (action == "accept") for item, d in zip(items, decisions, strict=True) if d.action == action]
    return sum(alone) / len(alone)


@pytest.mark.parametrize("past", [None, history()], ids=["cold", "warm"])
def test_it_holds_its_target_and_pays_only_for_what_it_asks(past):
    calls = []
    counted = {**CHECKS, "judge": lambda item: calls.append(item) or item.judge}
    gate, items = Gate(counted, escape_target=0.1, history=past), work(800)
    decisions = play(gate, items)
    assert max(wrong_share(items, decisions, action) for action in ("accept", "reject")) <= 0.1
    assert sum(not decision.needs_label for decision in decisions[400:]) > 280
    assert len(calls) == sum("judge" in decision.answers for decision in decisions) < len(items)
    assert {decision.cost for decision in decisions} <= {0.1, 1, 1.1}
    assert gate.labels_wanted == []


def test_judges_that_only_score_are_asked_before_a_person_is():
    rng = np.random.default_rng(0)
    good = rng.random(700) < 0.7
    scores = 1.5 * good[:, None] + rng.normal(size=(700, 4))
    checks = {name: lambda row, column=column: scores[row, column] for column, name in enumerate("abcd")}
    past = {"truth": good[:600], **dict(zip("abcd", scores[:600].T, strict=True))}
    decisions = list(map(Gate(checks, escape_target=0.05, history=past), range(600, 700)))
    assert sum(decision.action != "escalate" for decision in decisions) > 50
    assert all(len(decision.answers) > 2 for decision in decisions if decision.action == "escalate")


def test_a_long_panel_of_judges_is_not_cut_short_by_a_count_of_rounds():
    rng = np.random.default_rng(0)
    good = rng.random(660) < 0.7
    scores = 0.9 * good[:, None] + 0.2 * rng.normal(size=(660, 1)) + rng.normal(size=(660, 20))
    checks = {f"judge-{column}": lambda row, column=column: scores[row, column] for column in range(20)}
    past = {"truth": good[:600], **dict(zip(checks, scores[:600].T, strict=True))}
    decisions = map(Gate(checks, escape_target=0.05, history=past), range(600, 660))
    asked = [(len(decision.answers), decision.action) for decision in decisions]
    assert max(asked)[0] > 10
    assert all(answers > 10 for answers, action in asked if action == "escalate")


def test_a_history_lets_it_decide_at_once_and_without_one_it_asks():
    assert Gate(CHECKS, escape_target=0.1, history=history())(GOOD)
    gate = Gate(CHECKS, escape_target=0.1)
    decision = gate(GOOD, id="first")
    assert (bool(decision), decision.action, gate.labels_wanted) == (False, "escalate", ["first"])


def test_every_kind_of_history_teaches_the_same():
    rows = [*history(200), {"truth": None, "lint": True, "judge": 1.0}, {"truth": True, "lint": None, "judge": None}]
    frame = pd.DataFrame(rows)
    in_digits = frame.astype({"truth": float, "lint": float})
    forms = [rows, frame, frame.convert_dtypes(), in_digits, pl.DataFrame(rows), frame.to_dict("list")]
    assert len({Gate(CHECKS, escape_target=0.1, history=form)(GOOD).p_defect for form in forms}) == 1


@pytest.mark.parametrize(
    ("value", "answer"),
    [
        (np.True_, {"verdict": "accept"}),
        ("INCORRECT", {"verdict": "reject"}),
        (1, {"score": 1}),
        (np.float32(0.5), {"score": 0.5}),
        ({"verdict": "pass", "score": 7, "cost": 0.25, "why": "fine"}, {"verdict": "accept", "score": 7, "cost": 0.25}),
    ],
)
def test_what_a_check_may_return(value, answer):
    decision = Gate({"only": lambda item: value}, escape_target=0.1)(GOOD)
    assert (decision.answers, decision.cost) == ({"only": answer}, answer.get("cost", 1))


def test_ones_and_zeros_are_verdicts_where_the_history_has_them_so():
    gate = Gate({"only": lambda item: 0}, escape_target=0.1, history={"truth": [1, 0], "only": [1, 0]})
    assert gate(GOOD).answers == {"only": {"verdict": "reject"}}


RELEASE = threading.Event()


async def never_answers(item):
    await asyncio.Event().wait()


async def cancels_itself(item):
    raise asyncio.CancelledError


FAULTS = {
    "raises": lambda item: 1 / 0,
    "exits": lambda item: sys.exit(0),
    "hangs": lambda item: RELEASE.wait(600),
    "hangs async": never_answers,
    "cancelled": cancels_itself,
    "nothing": lambda item: None,
    "nan": lambda item: float("nan"),
    "infinite": lambda item: float("inf"),
    "prose": lambda item: "I cannot say that this passes",
    "an object": lambda item: [True],
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "call", [Gate.__call__, lambda gate, item: asyncio.run(gate.acall(item))], ids=["plain", "async"]
)
def test_a_check_that_fails_is_an_error_and_never_a_pass(fault, call):
    past = {"truth": [True] * 100, "only": [True] * 100}
    gate = Gate({"only": Check(FAULTS[fault], timeout_s=0.02)}, escape_target=0.2, history=past)
    decision = call(gate, GOOD)
    assert (decision.action, decision.answers) == ("escalate", {"only": {"verdict": "error"}})
    assert isinstance(decision.errors["only"], Exception)
    gate.label(decision, True)
    assert gate.labels_wanted == []


def test_an_async_check_that_blocks_its_loop_does_not_stop_the_gate():
    async def blocks(item):
        return RELEASE.wait(600)

    assert Gate({"only": Check(blocks, timeout_s=0.02)}, escape_target=0.2)(GOOD).errors
    assert not Gate(CHECKS, escape_target=0.2)(GOOD).errors


def test_a_required_check_is_always_asked_and_has_a_veto():
    checks = {**CHECKS, "licence": Check(lambda item: item is GOOD or 1 / (item.judge - 6) > 0, 50, required=True)}
    gate = Gate(checks, escape_target=0.1, history=history())
    passed, failed, broken = (gate(item) for item in (GOOD, GOOD._replace(judge=4), GOOD._replace(judge=6)))
    assert (passed.action, failed.action, broken.action) == ("accept", "reject", "escalate")
    gate.label(broken, True)
    assert broken.id not in gate.labels_wanted


def test_a_check_without_a_time_limit_runs_in_the_callers_thread():
    check = Check(lambda item: threading.current_thread() is threading.main_thread(), timeout_s=None)
    assert Gate({"only": check}, escape_target=0.1)(GOOD).answers == {"only": {"verdict": "accept"}}


async def test_many_items_at_once_and_a_plain_call_inside_a_loop():
    async def judge(item):
        await asyncio.sleep(0)
        return item.judge

    gate, items = Gate({**CHECKS, "judge": judge}, escape_target=0.1, history=history()), work(100)
    at_once = await asyncio.gather(*map(gate.acall, items))
    with ThreadPoolExecutor(4) as threads:
        threaded = list(threads.map(gate, items))
    for decisions in (at_once, threaded):
        assert all(
            d.answers["judge"] == {"score": i.judge} for i, d in zip(items, decisions, strict=True) if d.cost >= 1
        )
        assert wrong_share(items, decisions, "accept") <= 0.15 < sum(map(bool, decisions)) / len(items)
    assert gate.report()["gate"]["changes"] == []
    assert gate(GOOD)


async def test_a_cancelled_call_leaves_nothing_open():
    gate = Gate({"only": never_answers}, escape_target=0.1)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(gate.acall(GOOD), 0.01)
    assert (gate.labels_wanted, gate.report()["open_candidates"]) == ([], 0)


def test_a_keyword_of_none_is_as_if_it_were_left_out():
    nothing = dict.fromkeys(("id", "task_class", "worker", "features", "risk"))
    gate, plain = Gate(CHECKS, escape_target=0.1), Gate(CHECKS, escape_target=0.1)
    assert [gate(GOOD, **nothing) for _ in range(2)] == [plain(GOOD) for _ in range(2)]


def test_a_saved_gate_goes_on_as_the_original_does(tmp_path):
    gate, items = Gate(CHECKS, escape_target=0.1, seed=7), work(300)
    play(gate, items[:150])
    unanswered = [gate(item) for item in items[150:200]]
    gate.save(tmp_path / "gate.ave")
    loaded = Gate.load(tmp_path / "gate.ave", CHECKS)
    assert loaded.labels_wanted == [decision.id for decision in unanswered if decision.needs_label] != []
    for each in (gate, loaded):
        for decision, item in zip(unanswered, items[150:], strict=False):
            each.label(decision.id, item.good)
    assert play(loaded, items[200:]) == play(gate, items[200:])
    assert Gate.load(tmp_path / "gate.ave", {"judge": CHECKS["judge"]})(GOOD).answers.keys() == {"judge"}
    (tmp_path / "gate.ave").write_bytes(b"item,truth")
    with pytest.raises(AveError, match="not a saved gate"):
        Gate.load(tmp_path / "gate.ave", CHECKS)


def test_a_save_is_on_disk_before_it_replaces_the_last_and_a_failed_one_leaves_that(tmp_path, monkeypatch):
    gate, path, synced = Gate(CHECKS, escape_target=0.1), tmp_path / "gate.ave", []
    monkeypatch.setattr(os, "fsync", lambda handle: synced.append((os.fstat(handle).st_ino, path.exists())))
    gate.save(path)
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]

    def full(handle):
        raise OSError(errno.ENOSPC, "no space")

    before = path.read_bytes()
    gate(GOOD)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"no space: .*gate\.ave"):
        gate.save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.ave")), ids=lambda path: path.stem)
def test_a_gate_that_a_release_saved_opens_and_goes_on(path):
    gate = Gate.load(path, CHECKS)
    assert gate.labels_wanted == [UNLABELLED]
    assert [row["target"] for row in gate.report()["gate"]["targets"]] == [0.1, 0.1]
    gate.label(UNLABELLED, True)
    gate.label("item-2", work(1)[0].good)
    with pytest.raises(AveError, match="names an earlier item"):
        gate(GOOD, id="item-2")
    decisions = play(gate, work(20, seed=2))
    assert any(decision.action != "escalate" for decision in decisions), "a new gate would have too few labels"
    assert gate.labels_wanted == []


def test_this_release_has_stored_a_gate_and_refuses_a_later_format(tmp_path):
    saved = msgspec.msgpack.decode((SAVED / f"{ENGINE_VERSION}.ave").read_bytes())
    (tmp_path / "gate.ave").write_bytes(msgspec.msgpack.encode(saved | {"ave_gate": dialogue.FILE_FORMAT + 1}))
    with pytest.raises(AveError, match="it has format 2, and this release reads 1"):
        Gate.load(tmp_path / "gate.ave", CHECKS)


def test_with_nobody_answering_it_accepts_nothing_and_stays_small(monkeypatch):
    monkeypatch.setattr(dialogue, "REMEMBERED_ITEMS", 50)
    gate = Gate(CHECKS, escape_target=0.1, max_wait_s=50 * dialogue.ITEM_S)
    assert not any(map(gate, work(200)))
    assert len(gate.labels_wanted) <= 50 >= gate.report()["open_candidates"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda gate: Gate(CHECKS, escape_target=5), "escape_target"),
        (lambda gate: Gate({}, escape_target=0.1), "at least one"),
        (lambda gate: Gate({"a": True}, escape_target=0.1), "needs a function"),
        (lambda gate: Gate({"a": Check(len, -1)}, escape_target=0.1), "cost"),
        (lambda gate: gate.configure(review_capacity=1), "use an Engine"),
        (lambda gate: gate(GOOD, id="used"), "names an earlier item"),
        (lambda gate: gate(GOOD, risk="huge"), "risk"),
        (lambda gate: gate.label("unseen", True), "'unseen' is not among"),
        (lambda gate: gate.label("used", None), "True or False"),
        (lambda gate: gate.learn({"label": [1], "lint": [1]}), "no column 'truth'; its columns are 'label', 'lint'"),
        (lambda gate: gate.learn({"truth": [1], "lnit": [1]}), "no column named after a check"),
        (lambda gate: gate.learn({"truth": [1], "lint": ["maybe"]}), "row 0, column 'lint'"),
        (lambda gate: gate.learn("past.csv"), "a pandas or Polars frame"),
    ],
)
def test_a_mistake_is_named_and_the_gate_goes_on(mistake, message):
    gate = Gate(CHECKS, escape_target=0.1)
    gate(GOOD, id="used")
    with pytest.raises(AveError, match=message):
        mistake(gate)
    assert gate(GOOD).answers
