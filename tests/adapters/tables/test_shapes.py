"""One set of results, in every shape and format that the reader takes."""

import json
import logging
import sys

import numpy as np
import pandas as pd
import pytest

from ave_adapters.files import read_paths
from ave_adapters.tables.formats import read_table
from ave_adapters.tables.layout import Layout
from ave_adapters.tables.matrices import Member, Outcomes
from ave_adapters.tables.reading import read_matrix
from ave_adapters.tables.writing import write_table
from ave_core.errors import AveError
from ave_core.events.parsing import Refusal, parse_event

WIDE = "item,truth,tests,judge\n7,1,1,0.9\n8,0,0,\n9,,,-1.25\n"
LONG = "item,truth,verifier,verdict,score\n7,1,tests,pass,\n7,,judge,,0.9\n8,0,tests,fail,\n9,,judge,,-1.25\n"
COLUMNS = {"item": [7, 8, 9], "truth": [True, False, None], "tests": [1, 0, None], "judge": [0.9, None, -1.25]}


def read(folder, text, name="results.csv", **options):
    (folder / name).write_text(text, encoding="utf-8")
    return read_matrix(folder / name, Layout(**options))


def assert_is_the_example(matrix):
    assert (list(matrix.items), [member.name for member in matrix.members]) == (["7", "8", "9"], ["tests", "judge"])
    assert (matrix.labelled.tolist(), matrix.good.tolist()) == ([True, True, False], [True, False, False])
    assert [[matrix.result(row, column) for column in (0, 1)] for row in range(3)] == [
        [{"verdict": "accept"}, {"score": 0.9}],
        [{"verdict": "reject"}, {}],
        [{}, {"score": -1.25}],
    ]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (WIDE, {}),
        (WIDE.replace(",", ";").replace(".", ","), {}),
        (WIDE.replace("0.9", "90%"), {}),
        (LONG, {}),
        (WIDE.replace("judge\n", "judge\n-,-,---,-\n"), {}),
        (f"```csv\n{WIDE}```\n", {}),
        ("item,truth,scores.tests,scores.judge\n7,1,C,0.9\n8,0,I,\n9,,,-1.25\n", {}),
        ("item,truth,tests,judge,date\n9,,,-1.25,01/03/2026\n7,1,1,0.9,02/01/2026\n8,0,0,,13/02/2026", {}),
        (LONG + "7,1,Tests,PASS,\n", {}),
        (WIDE.replace("item,truth", "trace_id,label"), {"truth_column": "label"}),
        ("Run of 3 March\n\n" + WIDE.replace("item,truth", "n,ok"), {"item_column": ["N"], "truth_column": "OK"}),
        ("id,broken,tests,judge\n7,no,1,0.9\n8,yes,0,\n9,,,-1.25\n", {"defect_column": "broken"}),
        (
            "id,truth,tests,judge\n7,5,1,0.9\n8,1,0,\n9,,,-1.25\n",
            {"accept_words": ["4", "5"], "reject_words": ["1", "2", "3"]},
        ),
        (
            LONG.replace("verifier,verdict,score", "who,said,grade"),
            {"verifier_name_column": "who", "verdict_column": "said", "score_column": "grade"},
        ),
        ("item,truth,tests,judge,reason,latency_ms\n7,1,1,0.9,ok,31\n8,0,0,,no,40\n9,,,-1.25,too long,12\n", {}),
        ("item,truth,n,tests,judge\n7,1,4,1,0.9\n8,0,5,0,\n9,,6,,-1.25\n", {"verifier_columns": ["tests", "judge"]}),
        ("item,truth,tests,judge,time\n9,,,-1.25,2026-01-03\n7,1,1,0.9,2026-01-01T09:00+02:00\n8,0,0,,2026-01-02", {}),
    ],
)
def test_every_shape_reads_the_same(tmp_path, text, options):
    assert_is_the_example(read(tmp_path, text, **options))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".xlsx", ".parquet"])
def test_every_format_reads_the_same(tmp_path, suffix):
    write_table(tmp_path / f"results{suffix}", COLUMNS)
    assert_is_the_example(read_matrix(tmp_path / f"results{suffix}"))
    assert_is_the_example(read_matrix(tmp_path))


def test_what_pandas_saves_reads_the_same(tmp_path):
    frame = pd.DataFrame(COLUMNS)
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1)
    for path in tmp_path.iterdir():
        assert_is_the_example(read_matrix(path))


def test_nested_scores_features_and_costs(tmp_path):
    records = [
        {"id": "a", "truth": 1, "scores": {"j": 4}, "costs": {"j": 0.5}, "features": {"lines": 3, "new": True}},
        {"id": "b", "truth": 0, "scores": {"j": 2}, "costs": {"j": 1.5}, "features": {"repo": "web"}},
    ]
    matrix = read(tmp_path, "\n".join(map(json.dumps, records)), "log.jsonl")
    assert (matrix.members, matrix.scores.tolist()) == ([Member("j", cost=1.0)], [[4], [2]])
    assert [matrix.cost_of(row, 0) for row in (0, 1)] == [0.5, 1.5]
    assert [matrix.features_of(row) for row in (0, 1)] == [{"lines": 3, "new": True}, {"repo": "web"}]


def test_a_verdict_a_score_and_a_cost_of_one_verifier(tmp_path):
    matrix = read(tmp_path, "item,truth,gpt,gpt_score,gpt_cost,bleu_score\na,1,pass,8,$0.25,0.3\nb,0,fail,2,,0.1\n")
    assert matrix.members == [Member("gpt", cost=0.25), Member("bleu_score")]
    assert matrix.result(1, 0) == {"verdict": "reject", "score": 2}


def test_a_folder_joins_its_tables_by_item(tmp_path):
    (tmp_path / "scores.csv").write_text("item_id,judge\n9,-1.25\n7,0.9\n")
    (tmp_path / "features.csv").write_text("item_id,lines\n8,12\n")
    (tmp_path / "truth.csv").write_text("item,human\n8,bad\n7,good\n70,good\n")
    (tmp_path / "verdicts.csv").write_text("item,tests\n7,1\n8,0\n9,\n")
    matrix = read_matrix(tmp_path)
    assert_is_the_example(matrix)
    assert matrix.features == {"lines": [None, 12, None]}
    assert matrix.notes == ["1 rows of truth.csv are about no item of verdicts.csv"]


def test_a_truth_column_is_no_verifier_when_the_truth_comes_from_elsewhere(tmp_path):
    (tmp_path / "labels.csv").write_text("item,truth\n7,1\n8,0\n")
    assert_is_the_example(read(tmp_path, WIDE, truth_file=tmp_path / "labels.csv"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("task,worker,solved,cost\nt,a,1,2\nt,b,0,1\nu,a,0,4\n", {}),
        ("task,worker,truth,cost\nt,a,1,2\nt,b,0,1\nu,a,0,4\n", {}),
        ("instance_id,model,resolved,cost\nt,a,true,2\nt,b,false,1\nu,a,false,4\n", {}),
        ("task,a,b,a_cost,b_cost\nt,1,0,2,1\nu,0,,4,\n", {"worker_columns": ["a", "b"]}),
    ],
)
def test_outcomes_of_tasks_and_workers(tmp_path, text, options):
    matrix = read(tmp_path, text, **options)
    assert isinstance(matrix, Outcomes)
    assert (matrix.members, matrix.cells.tolist()) == ([Member("a", cost=3), Member("b", cost=1)], [[1, 0], [0, -1]])


def test_each_workers_answer_to_a_task_is_an_item(tmp_path):
    assert read(tmp_path, "task,worker,truth,judge\nt,a,1,1\nt,b,0,1\n").items == ["t/a", "t/b"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "trace_id,label,llm label,reason\nt1,pass,pass,fine\nt2,fail,pass,missed\n",
            {},
            "'reason'.*\n  --item-column trace_id --truth-column label --verifier-columns 'llm label'",
        ),
        ("item,truth,who,said\nt,1,a,1\nt,1,b,0\n", {}, "--verifier-name-column who --verdict-column said"),
        ("qid,metric,value,human\nq,score,3,1\nr,score,2,0\n", {}, "Its columns are 'qid', 'metric'"),
        (WIDE, {"verifier_columns": ["jugde"]}, "no column 'jugde' for --verifier-columns; its columns are 'item'"),
        (WIDE, {"verifier_columns": ["truth"]}, "cannot be a verifier and something else"),
        (WIDE, {"feature_columns": ["truth"]}, "cannot also be a feature"),
        (LONG + "7,1,tests,fail,\n", {}, "line 2, column 'verdict': 'pass' differs from line 6"),
        (LONG + "7,0,lint,fail,\n", {}, "line 6, column 'truth': '0' differs from line 2"),
        (WIDE + "10,1,1,0.4\n11,1,1,hgih\n", {}, "line 6, column 'judge': 'hgih' should be a number"),
        (WIDE + "10,1,1,inf\n", {}, "line 5, column 'judge'"),
        ("item,truth,j\na,faithful,1\n", {}, "--accept-words"),
        ("item,truth,j,day\na,1,1,01/02/2026\n", {"time_column": "day"}, "the day or the month first"),
        ("item,truth,j\na,1,pass\nb,0,hallucinated\nc,0,hallucinated\n", {}, "'hallucinated' should be 1, 0"),
        (WIDE, {"accept_words": ["x"], "reject_words": ["X"]}, "in both"),
    ],
)
def test_what_is_unclear_is_named_with_the_way_out(tmp_path, text, options, message):
    with pytest.raises(AveError, match=message):
        read(tmp_path, text, **options)


@pytest.mark.parametrize(("suffix", "module"), [(".xlsx", "python_calamine"), (".parquet", "pyarrow")])
def test_a_damaged_file_and_a_missing_extra_are_named(tmp_path, monkeypatch, suffix, module):
    with pytest.raises(AveError, match="cannot be read as"):
        read(tmp_path, WIDE, f"a{suffix}")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(AveError, match="extra; in a clone, run: pip install"):
        read(tmp_path, WIDE, f"a{suffix}")


def test_a_sheets_text_may_be_in_any_notation(tmp_path):
    write_table(tmp_path / "a.xlsx", {"truth": [1, 0], "judge": [893, "1.893"]})
    with pytest.raises(AveError, match="ambiguous"):
        read_matrix(tmp_path / "a.xlsx")
    write_table(tmp_path / "a.xlsx", {"truth": [1, 0], "judge": [893, 1.893]})
    assert read_matrix(tmp_path / "a.xlsx").scores.tolist() == [[893], [1.893]]


def test_a_workbook_with_several_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"about": ["made in March"]}).to_excel(book, sheet_name="notes")
        pd.DataFrame(COLUMNS).to_excel(book, sheet_name="march")
        pd.DataFrame(COLUMNS)[:1].to_excel(book, sheet_name="april")
    with pytest.raises(AveError, match="'march', 'april'; choose one with --sheet"):
        read_matrix(tmp_path / "a.xlsx")
    assert_is_the_example(read_matrix(tmp_path / "a.xlsx", Layout(sheet="march")))


def test_formulas_are_written_as_text_and_read_back_as_typed(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =A1", "a\r=1", "-0.5"]
    write_table(tmp_path / "a.csv", {"item": cells, "=x": range(7)})
    table = read_table(tmp_path / "a.csv")
    assert list(table.columns["item"]) == ["'=1+1", "'@SUM(A1)", "'+cmd|x", "'-2+3", "' =A1", "a\r=1", "-0.5"]
    assert (tmp_path / "a.csv").read_text().startswith("item,'=x")
    assert table.names("item") == [cell.strip() for cell in cells]
    write_table(tmp_path / "a.xlsx", {"item": cells[:4], "=x": range(4)})
    assert list(read_table(tmp_path / "a.xlsx").columns["item"]) == cells[:4]


def test_scores_that_are_noise_do_not_become_skilful_votes(tmp_path):
    rng = np.random.default_rng(0)
    good, noise = rng.random(60) < 0.5, rng.random((40, 60))
    columns = {f"j{index}": scores.tolist() for index, scores in enumerate(noise)}
    write_table(tmp_path / "a.csv", {"truth": good.tolist(), "loss": (noise[0] - good).tolist(), **columns})
    right = (read_matrix(tmp_path / "a.csv").votes == good[:, None]).mean(axis=0)
    assert right[0] > 0.95 and right[1:].mean() < 0.53


def test_an_events_table_leaves_out_prose_but_never_a_misspelt_field(tmp_path, caplog):
    (tmp_path / "a.csv").write_text(
        "type,work_unit_id,task_class,Notes,why,features.lines,features.repo,requierd_validators\n"
        "WorkUnit,u1,code,ask Kim,the login page has been down since Monday,12,web,\n"
        "WorkUnit,u2,code,,,,,run all of the unit tests\n"
    )
    with caplog.at_level(logging.WARNING):
        first, second = (parse_event(raw) for _, raw in read_paths([tmp_path / "a.csv"]))
    assert first.features == {"lines": 12, "repo": "web"}
    assert isinstance(second, Refusal) and "requierd_validators" in second.reason
    assert "'Notes' is prose" in caplog.text and "'why' is prose" in caplog.text
