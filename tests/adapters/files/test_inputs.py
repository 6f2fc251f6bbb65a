import io
import json

import pytest

from ave_adapters.files import load_document, read_lines, read_paths
from ave_core import limits
from ave_core.errors import AveError
from ave_core.events.parsing import Refusal, parse_event

EVENTS = [
    {"type": "Worker", "worker_id": "007", "family": "no", "skills": {"Code": 0.5}, "available": True},
    {
        "type": "WorkUnit",
        "work_unit_id": "17",
        "task_class": "é",
        "risk": 0.25,
        "required_validators": ["a", "b"],
        "at": "2026-01-02T03:04:05Z",
    },
]
LINES = "".join(json.dumps(event) + "\n" for event in EVENTS)
CSV = (
    "type,worker_id,family,skills.Code,available,work_unit_id,task_class,risk,required_validators,at\n"
    "Worker,007,no,0.5,true,,,,,\n"
    'WorkUnit,,,,,17,é,0.25,"a, b",2026-01-02T03:04:05Z\n'
)
SAVED = {
    "plain.jsonl": LINES,
    "windows.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "old-mac.jsonl": LINES.replace("\n", "\r"),
    "lines.json": LINES,
    "no-suffix": LINES.rstrip(),
    "array.json": json.dumps(EVENTS, indent=2),
    "wrapped.json": json.dumps({"events": EVENTS}),
    "jq.jsonl": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "typed.yaml": """
type: Worker
worker_id: 007
family: no
skills: {Code: .5}
available: True
---
- <<: {type: WorkUnit, risk: high}
  work_unit_id: 17
  task_class: é
  risk: 25e-2
  required_validators: [a, b]
  at: 2026-01-02T03:04:05Z
---
""",
    "typed.toml": """
[[events]]
type = "Worker"
worker_id = "007"
family = "no"
skills.Code = 0.5
available = true
[[events]]
type = "work_unit"
work_unit_id = 17
task_class = "é"
risk = 0.25
required_validators = ["a", "b"]
at = 2026-01-02T03:04:05Z
""",
    "plain.csv": CSV,
    "TABS.TSV": CSV.replace(",", "\t").replace("a\t b", "a|b"),
    "excel.csv": "\ufeffsep=;\r\nOur fleet;;\r\n\r\n"
    "Type;Worker ID;Family;Skills.Code;Available;Work unit ID;Task class;Risk;Required validators;At;;\r\n"
    "worker;007;no;0,5;TRUE;;;;;;;\r\n;;;;;\r\n"
    'Work Unit;;;;; 17 ;é;25%;"[""a"",""b""]";2026-01-02T03:04:05Z;;\r\n',
}


def saved(tmp_path, name, content):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", SAVED)
def test_every_form_gives_the_same_events(tmp_path, name):
    events = [parse_event(raw) for _, raw in read_paths([saved(tmp_path, name, SAVED[name])])]
    assert events == [parse_event(event) for event in EVENTS]
    assert not any(isinstance(event, Refusal) for event in events)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{\n "type": "Tick",\n}', "line [23]"),
        ("a.json", "[" * 100_000, "nested deeper"),
        ("a.yaml", "[" * 100_000, "nest"),
        ("a.yaml", "&a [*a]", "line 1: the alias .a names no anchor"),
        ("a.yaml", "type: Tick\ntype: Tock", "line 2: the key 'type' appears twice"),
        ("a.yaml", "a: !!python/object:os.getcwd {}", "not supported"),
        (
            "a.yaml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "aliases expand",
        ),
        ("a.yaml", "```yaml\ntype: Tick\n```", "line 1: .*, in '```yaml'"),
        ("a.toml", "type = Tick", "line 1"),
        ("a.csv", "Tick,default\nTick,type", "header row"),
        ("a.csv", "type,risk,Risk\n", "'risk' appears twice"),
        ("a.csv", "type,risk\nWorkUnit,0,5", "line 2: column 3"),
        ("a.csv", 'type,value\nWorkUnit,"1,500"', "ambiguous; write 1500 or 1.5000"),
        ("a.csv", 'type,value\nWorkUnit,"1\nWorkUnit,2', "line 2"),
        ("a.csv", "type,task_class\nWorkUnit,é".encode("cp1252"), "line 2 is not UTF-8"),
        ("a.jsonl", LINES.encode("utf-16"), "UTF-8"),
        ("a.xlsx", b"PK", "cannot be read as a workbook"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_unreadable_file_is_named_before_anything_is_returned(tmp_path, name, content, cause):
    with pytest.raises(AveError, match=f"{name}: .*{cause}"):
        read_paths([saved(tmp_path, "good.jsonl", LINES), saved(tmp_path, name, content)])


def test_a_bad_line_is_passed_on_with_its_number():
    assert list(read_lines(io.BytesIO(b'{}\n\n{"a\n\xff'))) == [
        ("stdin:1", b"{}"),
        ("stdin:3", b'{"a'),
        ("stdin:4", b"\xff"),
    ]


def test_an_oversized_line_is_cut_and_the_next_is_intact():
    (_, first), second = read_lines(io.BytesIO(b"x" * (3 * limits.EVENT_BYTES) + b"\n{}\n"))
    assert limits.EVENT_BYTES < len(first) < limits.EVENT_BYTES + 100
    assert second == ("stdin:2", b"{}")


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path):
    for name in ("day-10.jsonl", "day-2.jsonl", "more/a.jsonl", "._day-2.jsonl", ".git/x.json", "README.md"):
        saved(tmp_path, name, "{}")
    assert [source for source, _ in read_paths([tmp_path])] == [
        f"{tmp_path / name}:1" for name in ("day-2.jsonl", "day-10.jsonl", "more/a.jsonl")
    ]


def test_a_missing_path_or_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(AveError, match="no such file"):
        read_paths([tmp_path / "absent.jsonl"])
    with pytest.raises(AveError, match="holds no file"):
        read_paths([tmp_path])


def test_array_items_keep_their_own_text(tmp_path):
    assert [raw for _, raw in read_paths([saved(tmp_path, "a.json", '[{"a": 1.0}, {"a":1,"a":2}]')])] == [
        b'{"a": 1.0}',
        b'{"a":1,"a":2}',
    ]


def test_an_alias_gives_a_value_of_its_own(tmp_path):
    document = load_document(saved(tmp_path, "a.yml", "a: &n 7\nb: &list [*n, '7', !!str 7]\n*n : *list"))
    assert document == {"a": 7, "b": [7, "7", "7"], "7": [7, "7", "7"]}
    assert document["b"] is not document["7"]


def test_joined_tables_may_each_keep_their_header(tmp_path):
    assert len(list(read_paths([saved(tmp_path, "a.csv", CSV + CSV.replace("worker_id", "Worker ID"))]))) == 4


def test_a_document_is_exactly_one(tmp_path):
    assert load_document(saved(tmp_path, "a.yml", "a: 1:30\n7: 2026-01-02")) == {"a": "1:30", "7": "2026-01-02"}
    for name, content, cause in [
        ("b.yml", "a: 1\n---\na: 2", "2 documents"),
        ("c.yml", "# none", "empty"),
        ("d.json", '{"a":1,"a":2}', "twice"),
    ]:
        with pytest.raises(AveError, match=cause):
            load_document(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,250.5", 1250.5),
        ("1.250,5", 1250.5),
        ("1\u00a0250", 1250),
        ("1,250,000", 1.25e6),
        ("1.250", 1.25),
        ("0,125", 0.125),
    ],
)
def test_a_number_that_can_mean_only_one_thing_is_read(tmp_path, cell, value):
    ((_, raw),) = read_paths([saved(tmp_path, "a.csv", f'type,work_unit_id,task_class,value\nWorkUnit,u,c,"{cell}"')])
    assert parse_event(raw).value == value
