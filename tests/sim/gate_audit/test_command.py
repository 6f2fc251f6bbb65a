import hashlib
import json

import numpy as np
import pytest

from ave_adapters.tables.layout import Layout
from ave_adapters.tables.reading import read_matrix
from ave_cli.exchanges import local_runtime, submit
from ave_cli.main import main
from ave_core.events.parsing import parse_event
from ave_core.library import history
from ave_sim.gate_audit import gate
from tests.sim.recorded.made_up import write_outcomes, write_rows, write_verdicts


def document():
    """Six items, of which the first three are good, and two probes."""
    votes = {"zoë": "11001011", "b": "11001010", "c": "01100000"}
    names = [f"i{index}" for index in range(8)]
    candidates = [{"id": name, "ground_truth": "accept" if index < 3 else "reject"} for index, name in enumerate(names)]
    candidates[6] |= {"probe": True, "probe_kind": "injection"}
    candidates[7] |= {"probe": True}
    verifiers = [
        {"id": name, "verdicts": {item: ("reject", "accept")[int(bit)] for item, bit in zip(names, bits, strict=True)}}
        for name, bits in votes.items()
    ]
    return {
        "gate_id": "g",
        "evidence_class": "synthetic",
        "extra": 1.0,
        "candidates": candidates,
        "verifiers": verifiers,
    }


@pytest.fixture
def audit(tmp_path, capsys):
    def run(content, *options):
        path = tmp_path / "votes.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content, ensure_ascii=False), "utf-8")
        status = main(["gate-audit", str(path), *map(str, options)])
        out, err = capsys.readouterr()
        return status, out, err

    return run


def test_the_report_by_hand(audit):
    report = json.loads(audit(document(), "--format", "report")[1])
    assert (report["schema"], "uncertainty" in report) == ("gate-audit-report-v0.1", False)
    assert [row["errors"] for row in report["verifiers"]] == [2, 2, 1]
    panel = report["panel"]
    assert (panel["error"], panel["false_accept_rate"], panel["effective_votes"]) == (1 / 3, 1 / 3, 1)
    assert panel["mean_pairwise_error_correlation"] == pytest.approx((1 - 2 * 0.1**0.5) / 3, abs=1e-12)
    kinds = {"injection": {"total": 1, "breached": 1}, "unspecified": {"total": 1, "breached": 0}}
    assert report["probes"] == {"total": 2, "breached": 1, "breach_rate": 0.5, "by_kind": kinds}
    canonical = json.dumps(document(), sort_keys=True, separators=(",", ":"))
    assert "zo\\u00eb" in canonical and '"extra":1.0' in canonical
    assert report["provenance"]["input_digest_sha256"] == hashlib.sha256(canonical.encode()).hexdigest()


def test_the_other_documents(audit):
    pairs = json.loads(audit(document(), "--format", "dependence")[1])["pairs"]
    found = [
        (pair["verifier_a"], pair["verifier_b"], pair["joint_error_count"], pair["b_error_count"]) for pair in pairs
    ]
    assert found == [("b", "c", 0, 1), ("b", "zoë", 2, 2), ("c", "zoë", 0, 2)]
    report = json.loads(audit(document(), "--format", "report-v0.2", "--replicates", 100)[1])
    votes = report["uncertainty"]["effective_votes"]
    assert votes["replicates_used"] + votes["replicates_undefined"] == 100
    assert json.loads(audit(document(), "--json", "--quorum", 0.9)[1])["probes"]["breached"] == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d["verifiers"][1]["verdicts"].pop("i2"), "'b' has no verdict on 'i2'"),
        (lambda d: d["verifiers"][1]["verdicts"].update(i2="maybe"), "the verdict 'maybe' on 'i2'"),
        (lambda d: d["verifiers"][1]["verdicts"].update(i9="accept"), "'i9', which is not a candidate"),
        (lambda d: d["verifiers"][1].update(id="c"), "verifier 'c' appears 2 times"),
        (lambda d: d["candidates"][0].update(probe=True), "the probe 'i0'"),
        (lambda d: d["candidates"][0].update(probe_kind="x"), "is not a probe"),
        (lambda d: [c.update(probe=True, ground_truth="reject") for c in d["candidates"][1:]], "at least two"),
        (lambda d: d.update(quorum=1), "$.quorum"),
        (lambda d: d.pop("gate_id"), "gate_id"),
    ],
)
def test_a_faulty_document_is_refused_by_name(audit, spoil, message):
    faulty = document()
    spoil(faulty)
    status, out, err = audit(faulty)
    assert (status, out) == (2, "") and message in err


@pytest.mark.parametrize(
    ("text", "message"), [('{"a": 1, "a": 2}', "key 'a'"), ("[" * 100_000, "nested"), ("{", "JSON")]
)
def test_faulty_json_is_refused(audit, text, message):
    status, _, err = audit(text)
    assert status == 2 and message in err


def test_names_stay_text_in_the_terminal_and_the_plot(audit, tmp_path):
    named = document()
    named["verifiers"][1]["id"] = "\x1b[2J$\\x{$<b>{0}"
    status, out, _ = audit(named, "--plot", tmp_path / "audit.svg", "--replicates", 100)
    assert status == 0 and "\x1b" not in out and "\\x1b[2J$\\x{$<b>{0}" in out
    assert "$\\x{$&lt;b&gt;" in (tmp_path / "audit.svg").read_text("utf-8")


@pytest.mark.parametrize("text", ["item,truth,v\na,1,1\nb,1,1\n", "item,truth,v,w\na,0,1,1\nb,0,1,\n"])
def test_the_smallest_matrices_are_audited_with_warnings(tmp_path, capsys, text):
    (tmp_path / "small.csv").write_text(text)
    assert main(["gate-audit", str(tmp_path / "small.csv"), "--plot", str(tmp_path / "small.svg")]) == 0
    assert "one kind of error is unmeasured" in capsys.readouterr().out


def test_a_matrix_shows_its_twins_and_its_one_good_verifier(tmp_path, capsys):
    assert main(["gate-audit", str(write_verdicts(tmp_path, missing=0.02)), "--json", "--replicates", "100"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert sum(pair["phi_error"] == pytest.approx(1) for pair in report["pairs"]) == 3
    assert [row["verifier_ids"] for row in report["best_panels"]["choices"] if row["enough"]] == [["sharp"]]
    assert "verdicts are missing" in report["warnings"][0]


def test_outcomes_cannot_be_audited(tmp_path, capsys):
    assert main(["gate-audit", str(write_outcomes(tmp_path))]) == 2
    assert "needs verdicts.csv" in capsys.readouterr().err


def test_a_large_audit_is_fed_whole_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "EVENT_BYTES", 2000)
    matrix = read_matrix(write_verdicts(tmp_path, missing=0.1))
    events = list(gate.audit_events(matrix, np.arange(200)))
    items = [item for event in events for item in event["items"]]
    assert len({event["audit_id"] for event in events}) == len(events) > 5
    assert sorted(item["item_id"] for item in items) == sorted(matrix.items)
    assert list(gate.audit_events(matrix, np.arange(200)[::-1])) == events
    assert sum(len(item["verdicts"]) for item in items) == (matrix.cells >= 0).sum()


def test_a_fed_audit_teaches_the_pool_and_counts_once(tmp_path, capsys):
    matrix, journal = write_verdicts(tmp_path / "matrix"), tmp_path / "journal"
    for _ in range(2):
        assert main(["gate-audit", str(matrix), "--format", "report", "--data-dir", str(journal), "--pool", "p"]) == 0
    assert "not yet registered there, so not yet asked: sharp, twin1" in capsys.readouterr().err
    events = [
        *({"type": "Verifier", "verifier_id": name, "family": name} for name in ("coin", "twin1", "sharp")),
        {"type": "Worker", "worker_id": "w", "family": "w"},
        {"type": "WorkUnit", "work_unit_id": "u", "task_class": "code", "risk": 0},
        {"type": "Candidate", "candidate_id": "c", "work_unit_id": "u", "worker_id": "w"},
    ]
    with local_runtime(journal) as runtime:
        submit(runtime, "test", [event | {"pool": "p"} for event in events])
        report = runtime.report("p")
    assert report["audits"]["labels"] == pytest.approx(200, rel=0.1)
    assert report["verifiers"]["sharp"]["miss_rate"] < 0.2 < 0.3 < report["verifiers"]["coin"]["miss_rate"]
    # The plan for the candidate was never handed over, and feeding again must not bury it.
    assert main(["gate-audit", str(matrix), "--data-dir", str(journal)]) == 2
    assert "never printed" in capsys.readouterr().err


def test_nothing_is_fed_without_a_flag_or_to_a_nameless_pool(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("AVE_KAFKA_BROKERS", "not an address")
    assert audit(document(), "--format", "report")[0] == 0
    assert "--pool needs" in audit(document(), "--pool", "p")[2]
    assert audit(document(), "--pool", "", "--data-dir", tmp_path / "journal")[0] == 2
    assert not (tmp_path / "journal").exists()


def test_a_document_that_was_also_run_counts_once(audit, tmp_path):
    journal = tmp_path / "journal"
    assert "learned from" in audit(document(), "--format", "report", "--data-dir", journal)[2]
    assert main(["run", str(tmp_path / "votes.json"), "--data-dir", str(journal)]) == 0
    with local_runtime(journal) as runtime:
        outputs = [text for record in runtime.reader.records("default") for text in record.outputs]
    assert sum(b'"kind":"gate_audit"' in text for text in outputs) == 1


def test_an_absent_verdict_is_no_verdict_except_in_idkmesh_reports(tmp_path, capsys):
    """Five raters who are never wrong, two to an item."""
    rows = [[n, n % 2, *(n % 2 if (rater - n) % 5 < 2 else "" for rater in range(5))] for n in range(20)]
    write_rows(tmp_path / "sparse.csv", [["item", "truth", *"abcde"], *rows, ["unseen", 1]])
    reports = []
    for form in ("json", "report"):
        assert main(["gate-audit", str(tmp_path / "sparse.csv"), "--format", form, "--replicates", "100"]) == 0
        reports.append(json.loads(capsys.readouterr().out))
    assert [report["panel"]["false_reject_rate"] for report in reports] == [0, 1]
    assert reports[0]["panel"]["error"] == reports[0]["blind_spot"]["rate_if_independent"] == 0
    assert {choice["false_reject_rate"] for choice in reports[0]["best_panels"]["choices"]} == {0}


def test_scores_are_cut_for_the_report_and_fed_as_they_are(tmp_path, capsys):
    rows = [[f"t{n}", ("fail", "pass", "")[n % 3], (8, 2, 5)[n % 3], n, "as it seemed to me"] for n in range(30)]
    write_rows(tmp_path / "own.csv", [["trace_id", "label", "toxicity", "lines", "reason"], *rows])
    assert main(["gate-audit", str(tmp_path / "own.csv"), "--truth-column", "label", "--feature-columns", "lines"]) == 0
    text = capsys.readouterr().out
    assert "5 or less" in text and "10 of 30 items have no truth" in text and "'reason'" in text
    matrix = gate.read_gate(tmp_path / "own.csv", Layout(truth_column="label", feature_columns=["lines"])).verdicts
    (event,) = gate.audit_events(matrix, np.array([1]))
    item = {"item_id": "t1", "good": True, "verdicts": {}, "scores": {"toxicity": 2}, "features": {"lines": 1}}
    assert event["items"] == [item] and parse_event(event).items[0].features == {"lines": 1}
