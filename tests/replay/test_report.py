import json
import random
import re
from contextlib import closing
from itertools import pairwise

import pytest

from ave_core.lifecycle import accounts
from ave_sim.worlds.catalog import DEMO, WORLDS
from ave_sim.worlds.fleet import Fleet
from replay.report import lenience, report
from streams.embedded import RocksReader, Runtime
from tests import journals
from tests.people import (
    DAY,
    HOUR,
    at,
    audit,
    candidate,
    decided,
    escalated,
    incident,
    opening,
    pool_after,
    ruling,
    store,
    unit,
    verdict,
)


def billed(folder, *stories, **period):
    with closing(RocksReader(store(folder, *stories))) as reader:
        return report(reader, **period)


def row(found, group, name):
    return next(
        each for each in found[group] if name in (each.get("worker_id"), each.get("verifier_id"), each.get("task"))
    )


@pytest.mark.parametrize("world", [DEMO, WORLDS["outage"]], ids=lambda world: world.name)
def test_the_totals_are_the_simulators_own(tmp_path, world):
    fleet = Fleet(world, 1, 300, {"seed": 1})
    with Runtime(tmp_path, "events") as runtime:
        while batch := fleet.next_batch():
            for record in runtime.submit([("sim", json.dumps(event).encode()) for event in batch]):
                fleet.observe(record.models)
        found, seen = report(runtime.reader), fleet.seen
    decisions, audits, reviews = found["people"]["rows"]
    assert found["spend"]["workers"] == pytest.approx(seen.spent["compute"])
    assert found["spend"]["verifiers"] == pytest.approx(seen.spent["review"])
    # The simulator pays for an escalation when it is raised, though a returning verifier may then resolve it.
    assert decisions["asked_cost"] + reviews["spent"] == pytest.approx(seen.spent["human"])
    assert sum(each["attempts"] for each in found["workers"]) == len(seen.attempts)
    assert sum(each["checks"] for each in found["verifiers"]) == len(seen.checks)
    assert (decisions["asked"], audits["asked"]) == (seen.counts["escalations"], seen.counts["audits"])
    assert found["decisions"]["accepted"] == sum(each.accepted for each in seen.rulings)
    assert found["decisions"]["decided"] == len(seen.rulings)


def test_periods_that_meet_add_up_to_the_whole(tmp_path):
    journals.store(tmp_path, journals.log(1500))
    cuts = [None, *(journals.stamp(journals.START_S + seconds) for seconds in (61.5, 140, 200)), None]
    with journals.reading(tmp_path) as reader:
        whole = report(reader)
        parts = [report(reader, since=since, until=until) for since, until in pairwise(cuts)]
    assert all(part["spend"]["total"] > 0 for part in parts)
    for group, key in (("spend", "workers"), ("spend", "verifiers"), ("decisions", "alone"), ("escapes", "audits")):
        assert sum(part[group][key] for part in parts) == pytest.approx(whole[group][key])


def test_a_period_holds_its_first_event_and_not_the_one_at_its_end(tmp_path):
    days = [at(day * DAY, decided(f"c{day}")) for day in range(4)]
    found = billed(tmp_path, opening(), *days, since="2025-03-02", until="2025-03-04")
    assert (found["spend"]["workers"], found["spend"]["verifiers"], found["decisions"]["decided"]) == (6, 1, 2)


def test_a_recent_period_has_its_own_escape_rate(tmp_path):
    names = [f"c{n}" for n in range(114)]
    stories = [
        opening(audit_rate=1),
        at(1, *map(decided, names)),
        at(2, [audit(name, True) for name in names[:100]]),
        at(5 * HOUR, [audit(name, False) for name in names[100:]]),
    ]
    assert billed(tmp_path, *stories)["escapes"]["rate"] == pytest.approx(14 / 114, abs=0.01)
    assert billed(tmp_path, since="1h")["escapes"] | {"interval": None} == pytest.approx(
        {"rate": 1, "audits": 14, "known": 14, "target": None, "standing": None, "interval": None, "withheld": None}
    )


@pytest.mark.parametrize(
    ("answered", "bad", "standing"), [(60, 0, "under"), (60, 30, "over"), (40, 6, "unproven"), (10, 0, "unproven")]
)
def test_the_target_is_called_held_or_missed_only_on_the_whole_interval(tmp_path, answered, bad, standing):
    names = [f"c{n}" for n in range(60)]
    answers = [audit(name, n >= bad) for n, name in enumerate(names[:answered])]
    target = [{"type": "PolicyUpdate", "escape_target": 0.15}]
    found = billed(tmp_path, opening(audit_rate=1), *map(decided, names), answers, target)["escapes"]
    assert (found["standing"], found["interval"] is None) == (standing, answered == 10)


def test_audits_weigh_by_their_chance_of_being_drawn():
    """Were they counted alike, the 40 certain audits would make the rate about two thirds."""
    sure, rare = [f"sure{n}" for n in range(40)], [f"rare{n}" for n in range(400)]
    stories = [opening(audit_rate=1), *map(decided, sure), [{"type": "PolicyUpdate", "audit_rate": 0.05}]]
    stories += map(decided, rare)
    drawn = [entry["candidate_id"] for entry in pool_after(*stories).inbox()["audits"]]
    sample = pool_after(*stories, [audit(name, name in rare) for name in drawn]).statement()["totals"]["escapes"]
    assert sample["wy"] / sample["w"] == pytest.approx(40 / 440, abs=0.05)


def test_real_costs_replace_stated_ones_and_work_that_was_not_done_is_free(tmp_path):
    other = {"type": "Worker", "worker_id": "other", "family": "cedar", "cost": 7, "max_risk": 0}
    stories = [
        [unit("real"), candidate("real", cost=10), verdict("real", cost=2), verdict("real", cost=2)],
        [unit("shadow"), candidate("shadow", worker_id="other"), verdict("shadow")],
        [unit("silent")],
        at(2 * HOUR, {"type": "Tick"}),
    ]
    found = billed(tmp_path, opening(), [other], *stories)
    assert {each["worker_id"]: (each["attempts"], each["spent"]) for each in found["workers"]} == {
        "agent": (1, 10),
        "other": (1, 7),
    }
    assert (row(found, "verifiers", "ci")["checks"], found["spend"]["verifiers"]) == (2, 2.5)


def test_the_saving_counts_a_verifier_only_while_it_could_have_been_run(tmp_path):
    kin = {"type": "Verifier", "verifier_id": "kin", "family": "atlas", "cost": 100}
    gone = {"type": "Verifier", "verifier_id": "kin", "available": False}
    red = [decided(name, "reject") for name in "abcd"]
    found = billed(tmp_path, opening(), red[0], [kin], red[1], red[2], [gone], red[3], [kin | {"available": True}])
    assert found["every_check"]["cost"] == 4 * 0.5 + 2 * 100
    assert found["every_check"]["saved"] == 200


def test_a_retired_verifier_still_counts_for_the_time_that_it_was_there(tmp_path):
    kin = {"type": "Verifier", "verifier_id": "kin", "family": "atlas", "cost": 100}
    found = billed(tmp_path, opening(), [kin], decided("a", "reject"), [kin | {"available": False}])
    assert found["every_check"]["saved"] == 100


def test_people_are_counted_and_priced(tmp_path):
    stories = [opening(audit_rate=1), decided("a"), escalated("b", review_cost=2), escalated("c")]
    stories += [[audit("a", True), ruling("b", "accept")]]
    unpriced, priced = billed(tmp_path, *stories), billed(tmp_path, person_cost=10)
    assert [(each["asked"], each["answered"], each["spent"]) for each in priced["people"]["rows"]] == [
        (2, 1, 20),
        (1, 1, 10),
        (0, 0, 0),
    ]
    assert (unpriced["spend"]["people"], priced["decisions"]["share_alone"]) == (0, 1 / 3)
    assert "no price" in unpriced["people"]["text"]


def test_what_a_verifier_alone_caught_needs_labels(tmp_path):
    names = [f"c{n}" for n in range(20)]
    found = billed(tmp_path, opening(audit_rate=1), *(decided(name, "reject") for name in names), [audit("c0", False)])
    ci = row(found, "verifiers", "ci")
    assert (ci["alone"]["rejections"], ci["alone"]["defects"]) == (20, None)
    assert "too few audits (1 of the 5 needed)" in ci["alone"]["text"]
    ci = row(billed(tmp_path, [audit(name, n >= 8) for n, name in enumerate(names[:10])]), "verifiers", "ci")
    low, high = ci["alone"]["interval"]
    assert 8 <= low < ci["cancelling"]["more_defects"] == pytest.approx(16) and 16 < high <= 20
    assert (ci["cancelling"]["saves"], ci["cancelling"]["sole_validators"]) == (10, ["tests"])


def test_confirmed_catches_are_not_counted_as_the_audits_that_are_lacking(tmp_path):
    names = [f"c{n}" for n in range(20)]
    answers = [audit("c0", False), *(ruling(name, "reject") for name in names[-7:])]
    found = billed(tmp_path, opening(audit_rate=1), *(decided(name, "reject") for name in names), answers)
    text = row(found, "verifiers", "ci")["alone"]["text"]
    assert "people confirmed 7; too few audits of the rest (1 of the 5 needed)" in text


def test_cancelling_is_never_said_to_be_free_of_risk(tmp_path):
    def effect(*stories):
        return row(billed(tmp_path, *stories), "verifiers", "ci")["cancelling"]["text"]

    assert "it is the only verifier" in effect(opening(), decided("a"))
    second = [{"type": "Verifier", "verifier_id": "lint", "family": "cedar"}]
    assert "In 1 check it rejected nothing alone; a floor may still need it" in effect(second)


def test_a_persons_rejection_confirms_a_lone_catch(tmp_path):
    stories = [decided("a", "reject"), decided("b", "reject"), decided("c", "reject")]
    found = billed(tmp_path, opening(), *stories, [ruling("a", "reject"), ruling("b", "reject")])
    assert row(found, "verifiers", "ci")["alone"]["interval"] == [2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_outcomes_in_any_order_and_their_retractions_count_once(seed):
    rng, names = random.Random(seed), [f"c{n}" for n in range(12)]
    begun = [opening(audit_rate=1), *(decided(name, rng.choice(["accept", "reject"])) for name in names)]
    noise = [rng.choice([audit(name, rng.random() < 0.5), incident(name)]) for name in rng.choices(names, k=40)]
    undone = [event | {"retracted": True} for name in names for event in (audit(name, True), incident(name))]
    plain, noisy = (pool_after(*begun, *extra).statement()["totals"] for extra in ([], [noise, undone]))
    assert noisy["workers"] == plain["workers"]
    assert noisy["audits"] == plain["audits"]
    assert noisy["escapes"] == pytest.approx(plain["escapes"], abs=1e-9)


def test_the_books_stay_bounded(monkeypatch):
    monkeypatch.setattr(accounts, "WORK_ROWS", 5)
    monkeypatch.setattr("ave_core.lifecycle.stretches.STRETCHES", 8)
    statement = pool_after(opening(), *(decided(f"c{n}", task_class=f"k{n}") for n in range(300))).statement()
    classes, stretches = statement["totals"]["workers"]["agent"], statement["stretches"]["ci"]
    assert (len(classes), sum(work["spent"] for work in classes.values())) == (6, 900)
    assert (len(stretches), sum(each[2] for each in stretches)) == (8, 300)


def stretches(rng, *pairs):
    """Each pair is the share of defects, which AVE knows, and the share of those that the verifier catches."""
    rejections = [sum(rng.random() < 0.03 + risk * catch for _ in range(10)) for risk, catch in pairs]
    return [(n, n + 1, 10, rejections[n], 10 * risk) for n, (risk, _) in enumerate(pairs)]


def test_a_lenient_spell_is_flagged_and_neither_chance_nor_safer_work_is():
    rng, usual = random.Random(1), [(0.3, 0.8)] * 20
    spell = lenience.lenient_spells({"ci": stretches(rng, *usual, *[(0.3, 0.05)] * 12, *usual)})["ci"]
    assert (spell["from_s"], spell["to_s"]) == pytest.approx((20, 32), abs=3)
    safer = [stretches(rng, *usual, *[(0.02, 0.8)] * 12, *usual) for _ in range(100)]
    assert sum(len(lenience.lenient_spells({"ci": each})) for each in safer) <= 3


@pytest.mark.parametrize("units", [300, 1000])
def test_the_demos_lenient_reviewer_is_flagged_and_no_other(tmp_path, units):
    assert journals.cli("demo", "--units", units, "--data-dir", tmp_path).code == 0
    with journals.reading(tmp_path) as reader:
        assert [each["verifier_id"] for each in report(reader)["verifiers"] if each["lenient"]] == ["fjord-review"]


@pytest.mark.parametrize(
    ("late", "flagged"),
    [((0, 2, 2), ["a"]), ((0, 1, 1), []), ((0, 0, 2), [])],
    ids=["alone", "all a little", "two"],
)
def test_a_shortfall_that_the_others_shared_is_no_spell_until_it_lasts(late, flagged):
    def spells(length):
        records = {
            name: [(n, n + 0.5, 10, 2 if n < 40 else last, 2.0) for n in range(40 + length)]
            for name, last in zip("abc", late, strict=True)
        }
        return list(lenience.lenient_spells(records))

    assert spells(8) == flagged
    assert spells(30) == [name for name, last in zip("abc", late, strict=True) if last == 0]


def test_the_command_prints_text_and_json_and_writes_a_page_that_needs_nothing(tmp_path):
    markup = {"type": "Verifier", "verifier_id": "<script>\x1b[2J", "family": "atlas"}
    folder = store(tmp_path / "data", opening(), decided("a"), [markup])
    text = journals.cli("report", "--data-dir", folder, "--html", tmp_path / "bill.html").out
    page = (tmp_path / "bill.html").read_text(encoding="utf-8")
    assert re.search(r"Spent +3.5 +workers 3, checks 0.5, people 0", text)
    assert "too few labels" in text and "\x1b" not in text
    assert "&lt;script&gt;" in page and not re.search("<script|src=|href=", page)
    assert json.loads(journals.cli("report", "--data-dir", folder, "--json").out)["spend"]["total"] == 3.5


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--since", "last week"], "since: 'last week' should be a date"),
        (["--since", "1d", "--until", "2d"], "should be after the period's start"),
        (["--pool", "nowhere"], "no pool 'nowhere'"),
        (["--person-cost", "nan"], "should be a number from 0"),
    ],
)
def test_a_bad_option_names_its_cause(tmp_path, words, cause):
    done = journals.cli("report", "--data-dir", store(tmp_path, opening()), *words)
    assert done.code == 2 and cause in done.err
