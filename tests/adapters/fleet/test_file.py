import json

import pytest

from ave_adapters.files import read_paths
from ave_adapters.fleet.file import load_fleet
from ave_core.errors import AveError
from ave_core.events.parsing import parse_event

YAML = """\
pool: web
policy: {escape_cost: 5, review_capacity: unlimited}
x-shared: &shared {capacity: 4}
workers:
  7: {<<: *shared, family: a, version: 2, max_risk: High, operator: }
verifiers:
  ci: {family: ci, validators: [unit], automatic: yes}
"""
TOML = """\
pool = "web"
policy = {escape_cost = 5, review_capacity = "unlimited"}
[workers.7]
capacity = 4
family = "a"
version = "2"
max_risk = 0.6
[[verifiers]]
id = "ci"
family = "ci"
validators = ["unit"]
automatic = true
"""
JSON = json.dumps(
    {
        "pool": "web",
        "policy": {"escape_cost": 5, "review_capacity": "unlimited"},
        "workers": [{"worker_id": 7, "family": "a", "capacity": 4, "version": "2", "max_risk": 0.6}],
        "verifiers": {"ci": {"family": "ci", "validators": ["unit"], "automatic": True}},
    }
)
EVENTS = [
    {"type": "PolicyUpdate", "escape_cost": 5, "review_capacity": None},
    {"type": "Verifier", "verifier_id": "ci", "family": "ci", "validators": ["unit"], "automatic": True},
    {"type": "Worker", "worker_id": "7", "family": "a", "capacity": 4, "version": "2", "max_risk": 0.6},
]


@pytest.mark.parametrize(("suffix", "text"), [("yaml", YAML), ("toml", TOML), ("json", JSON)])
def test_every_format_gives_the_same_events_to_apply_and_to_run(tmp_path, suffix, text):
    path = tmp_path / f"fleet.{suffix}"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    expected = [parse_event(event | {"pool": "web"}) for event in EVENTS]
    assert load_fleet(path).events() == expected
    assert [parse_event(raw) for _, raw in read_paths([path])] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workers: {a: {family: f}}\nverifers: {}", r"'verifers' is not a section \(did you mean verifiers\?\)"),
        ("workers: {a: {family: f, capabilites: []}}", r"workers.a: .*did you mean capabilities"),
        ("workers: {a: }", "workers.a: family: is required"),
        ("workers: {a: {family: f, pool: other}}", "'pool' is not a field"),
        ("workers: {a: {family: f, version: 4.10}}", "version: put it in quotes"),
        ("workers: {a: {family: f, cost: -1}, b: {family: f, max_risk: huge}}", "workers.a: cost.*\n.*b: max_risk"),
        ("verifiers: {ci: {family: f, validators: unit}}", "verifiers.ci: validators: should be a list"),
        ("workers: [{id: a, family: f}, {id: a, family: g}]", "workers.a: appears twice"),
        ("workers: [a, b]", "entry 1 should be a mapping with an `id`"),
        ("workers: none", "workers: should map each id"),
        ("policy: {seed: 1}", "seed: is a secret"),
        ("policy: {}\npool: _unreadable", "reserved"),
        ("policy: {}\nwork: {docs: {risk: 2}}", "work.docs: risk"),
    ],
)
def test_a_fault_is_named_and_nothing_is_read(tmp_path, text, message):
    path = tmp_path / "fleet.yaml"
    path.write_text(text)
    for read in (load_fleet, lambda path: read_paths([path])):
        with pytest.raises(AveError, match=message):
            read(path)


def test_a_member_that_is_listed_twice_in_json_is_not_lost(tmp_path):
    path = tmp_path / "fleet.json"
    path.write_text('{"workers": {"a": {"family": "f"}, "a": {"family": "g"}}}')
    for read in (load_fleet, lambda path: read_paths([path])):
        with pytest.raises(AveError, match="'a' appears twice"):
            read(path)


def test_a_toml_error_shows_the_character_that_cannot_be_seen(tmp_path):
    (tmp_path / "fleet.toml").write_bytes('[policy]\npreset =\u00a0"default"'.encode())
    with pytest.raises(AveError, match=r"line 2.*\\xa0"):
        load_fleet(tmp_path / "fleet.toml")


@pytest.mark.parametrize("text", ["", "{}", "pool: web", "- {type: Tick}", "type: Tick"])
def test_what_is_no_fleet_cannot_be_applied_as_an_empty_one(tmp_path, text):
    (tmp_path / "fleet.yaml").write_text(text)
    with pytest.raises(AveError, match=r"empty|a fleet file is"):
        load_fleet(tmp_path / "fleet.yaml")
