import json
import shutil

import pytest

from tests import journals
from tests.journals import cli, log


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    directory = tmp_path_factory.mktemp("journal")
    journals.store(directory, log(900))
    return directory


@pytest.fixture
def ask(tmp_path):
    def run(directory, policy, *words, name="policy.yaml"):
        (tmp_path / name).write_text(policy)
        result = cli("replay", "--data-dir", directory, "--policy", tmp_path / name, *words)
        result.reports = [json.loads(line) for line in result.lines] if "--json" in words else None
        return result

    return run


def stored(directory, *events):
    journals.store(directory, [json.dumps(event).encode() for event in events])
    return directory


def escape(directory, *later, candidate="c", worker="ada"):
    """`tests` passes a defect, which is accepted on that one verdict and reported afterwards."""
    return stored(
        directory,
        {"type": "PolicyUpdate", "seed": 1, "escape_cost": 0.01},
        {"type": "Worker", "worker_id": "ada", "family": "a"},
        {"type": "Verifier", "verifier_id": "tests", "family": "ci"},
        {"type": "WorkUnit", "work_unit_id": "u", "task_class": "code", "risk": "low"},
        {"type": "Candidate", "candidate_id": candidate, "work_unit_id": "u", "worker_id": worker},
        {"type": "Verifier", "verifier_id": "judge", "family": "model"},
        {"type": "VerificationResult", "candidate_id": candidate, "verifier_id": "tests", "verdict": "accept"},
        {"type": "Outcome", "candidate_id": candidate, "good": False, "source": "incident"},
        *later,
    )


def test_the_same_policy_changes_nothing_and_nothing_is_written(fleet, ask):
    before = {path: path.read_bytes() for path in fleet.rglob("*") if path.is_file()}
    (report,) = ask(fleet, "audit_rate: 0.1", "--json").reports
    assert before == {path: path.read_bytes() for path in fleet.rglob("*") if path.is_file()}
    outputs = [json.loads(text) for text in journals.recorded(fleet)]
    assert report["workers"]["draws"] == sum(len(each.get("assignments", ())) for each in outputs)
    assert report["rulings"]["candidates"] == sum(each.get("action") in ("accept", "reject") for each in outputs)
    assert (report["workers"]["moved"], report["verifiers"]["moved"]) == pytest.approx((0, 0), abs=1e-9)
    assert all(move["logged"] == move["other"] for move in report["rulings"]["moves"])
    assert report["settings"] == {}


def test_ranges_add_up_and_take_their_outcomes_from_later_on(fleet, ask):
    (whole,), (head,), (tail,) = (
        ask(fleet, "preset: ave-core", "--json", *words).reports
        for words in ((), ("--to-offset", 332), ("--from-offset", 333))
    )
    assert head["workers"]["draws"] + tail["workers"]["draws"] == whole["workers"]["draws"]
    assert head["workers"]["moved"] + tail["workers"]["moved"] == pytest.approx(whole["workers"]["moved"])
    assert (head["to_offset"], tail["from_offset"]) == (332, 333)
    unfinished = [sum(report["rulings"]["left_out"].values()) for report in (head, tail, whole)]
    assert unfinished[0] + unfinished[1] == unfinished[2]


def test_the_text_gives_estimates_and_limits(fleet, ask):
    result = ask(fleet, "escape_cost: 9\nwindow_s: 5\nwithout: w0")
    assert result.code == 0
    for words in ("escape_cost 3 -> 9", "without w0", "doubly robust", "ESS", "one-step", "or learning: window_s"):
        assert words in " ".join(result.out.split())


def test_a_check_that_never_ran_is_no_answer(tmp_path, ask):
    data = escape(tmp_path / "data")
    assert "the log cannot answer, since judge never ran on it" in ask(data, "escape_cost: 4", "--work-unit", "c").out
    assert (
        "c: was accepted, and would be under this policy too" in ask(data, "escape_cost: 0.02", "--work-unit", "u").out
    )
    (defect,) = ask(data, "escape_cost: 4", "--json").reports[0]["rulings"]["known_defects"]
    assert (defect["other"], defect["offset"], defect["asks"]) == ("ask", 6, {"judge": None})


def test_a_verdict_that_came_afterwards_is_shown(tmp_path, ask):
    late = {"type": "VerificationResult", "candidate_id": "c", "verifier_id": "judge", "verdict": "reject"}
    assert "holds a verdict from judge reject" in ask(escape(tmp_path / "data", late), "escape_cost: 4").out


def test_it_finds_the_change_that_stops_an_escape(tmp_path, ask):
    """Two of three passed it, and a policy that minds escapes more heeds the third."""
    names = ("x", "y", "z")
    data = stored(
        tmp_path / "data",
        {"type": "PolicyUpdate", "escape_cost": 0.01},
        {"type": "Worker", "worker_id": "ada", "family": "a"},
        *({"type": "Verifier", "verifier_id": name, "family": name, "automatic": True} for name in names),
        {"type": "WorkUnit", "work_unit_id": "u", "task_class": "code", "risk": "medium"},
        {"type": "Candidate", "candidate_id": "c", "work_unit_id": "u", "worker_id": "ada"},
        *(
            {"type": "VerificationResult", "candidate_id": "c", "verifier_id": name, "verdict": verdict}
            for name, verdict in zip(names, ("accept", "accept", "reject"), strict=True)
        ),
        {"type": "Outcome", "candidate_id": "c", "good": False, "source": "incident"},
    )
    for policy in ("escape_cost: 100", "mechanisms: {evidence_quorum: false}"):
        out = ask(data, policy).out
        assert "1, of which 1 stopped" in out and "c: was accepted, and would be rejected at offset 9" in out


def test_a_retracted_incident_is_no_escape(tmp_path, ask):
    retraction = {"type": "Outcome", "candidate_id": "c", "good": False, "source": "incident", "retracted": True}
    assert ask(escape(tmp_path / "data", retraction), "{}", "--json").reports[0]["rulings"]["known_defects"] == []


def test_advice_that_was_not_followed_says_nothing_of_the_advised_worker(tmp_path, ask):
    (report,) = ask(escape(tmp_path / "data", worker="stranger"), "{}", "--json").reports
    assert report["workers"]["left_out"] == {"the advice was not followed": 1}


def test_ids_cannot_steer_the_terminal(tmp_path, ask):
    data = escape(tmp_path / "data", candidate="[red]c\u202e")
    for words in ((), ("--work-unit", "u")):
        assert "[red]c\\u202e: was accepted" in ask(data, "escape_cost: 4", *words).out


def test_each_pool_and_policy_has_a_report(tmp_path, ask):
    journals.store(tmp_path / "data", [*log(60, "a"), *log(60, "b")])
    (tmp_path / "b.toml").write_text('pool = "b"\nescape_cost = 9')
    question = tmp_path / "data", "without: [v1]", "--policy", tmp_path / "b.toml", "--json"
    reports = ask(*question).reports
    assert [(report["pool"], report["without"]) for report in reports] == [("a", ["v1"]), ("b", ["v1"]), ("b", [])]
    assert ask(*question, "--jobs", 2).reports == reports


def test_an_event_is_a_policy_file_and_null_lifts_a_capacity(tmp_path, ask):
    data = stored(tmp_path / "data", {"type": "PolicyUpdate", "review_capacity": 5})
    event = json.dumps({"type": "PolicyUpdate", "at": "2025-01-01T00:00:00Z", "review_capacity": None})
    (report,) = ask(data, event, "--json", name="event.json").reports
    assert report["settings"] == {"review_capacity": {"logged": 5, "other": None}}


@pytest.mark.parametrize(
    ("policy", "words", "message"),
    [
        ("escape_cots: 3", (), "did you mean escape_cost"),
        ("escape_cost: -1", (), "escape_cost"),
        ("mechanisms: {flors: false}", (), "flors"),
        ("", (), "is empty"),
        ("- 1\n- 2", (), "one mapping"),
        ("type: Worker", (), "PolicyUpdate"),
        ("seed: 4", (), "seed"),
        ("workers: {}", (), "fleet file"),
        ("without: [{a: 1}]", (), "should list ids"),
        ("without: [nobody]", ("--to-offset", 30), "no worker or verifier has the id 'nobody'"),
        ("pool: other", (), "'other'"),
        ("{}", ("--work-unit", "nothing", "--to-offset", 30), "'nothing'"),
        ("{}", ("--from-offset", 9999), "no input is in that range"),
    ],
)
def test_what_cannot_be_asked_is_refused_by_name(fleet, ask, policy, words, message):
    result = ask(fleet, policy, *words)
    assert (result.code, result.out) == (2, "") and message in result.err


@pytest.mark.parametrize("last", [50, 899])
def test_an_altered_log_gives_no_estimate(fleet, tmp_path, ask, last):
    data = shutil.copytree(fleet, tmp_path / "data")
    journals.alter_route(data, after=200)
    result = ask(data, "{}", "--to-offset", last)
    assert (result.code, result.out) == (2, "") and "ave-replay" in result.err.removeprefix("ave-replay")
