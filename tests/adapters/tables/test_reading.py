import pytest

from ave_adapters.tables.matrices import Member, Outcomes
from ave_adapters.tables.reading import read_matrix
from ave_core import limits
from ave_core.errors import AveError

VERDICTS = "item,task_class,worker,truth,lint,judge\na,code,w,1,1,0\nb,code,w,0,0,\nc,docs,,0,1,1\n"
VERIFIERS = "verifier,family,cost\nlint,tools,0.5\njudge,model,1200\n"


def read(folder, verdicts=VERDICTS, verifiers=VERIFIERS):
    (folder / "verdicts.csv").write_bytes(verdicts if isinstance(verdicts, bytes) else verdicts.encode())
    if verifiers:
        (folder / "verifiers.csv").write_bytes(verifiers.encode())
    return read_matrix(folder)


@pytest.mark.parametrize(
    "text",
    [
        VERDICTS,
        "\ufeff" + VERDICTS.replace("\n", "\r\n"),
        VERDICTS.replace("\n", "\r"),
        "sep=;\n" + VERDICTS.replace(",", ";").replace(";1", ";1,0"),
        VERDICTS.replace(",", "\t"),
        VERDICTS.replace(",", " , "),
        "Review results, March\n\n" + VERDICTS + ",,,,,\n\n# exported\n",
        VERDICTS.replace("\n", ",,\n"),
        VERDICTS + "Total,,,1,2,1\n",
        VERDICTS.replace(",1", ",CORRECT").replace(",0", ",I"),
        VERDICTS.replace(",1", ",**PASS**").replace(",0", ",`fail`."),
        VERDICTS.replace(",1", ",APPROVED").replace(",0", ",CHANGES_REQUESTED").replace(",\n", ",cancelled\n"),
        VERDICTS.replace(",1", ",TRUE").replace(",0", ",Reject").replace(",\n", ",N/A\n"),
        VERDICTS.replace(",1", ",1.00E+00").replace(",\n", "\n"),
        VERDICTS.replace("item,task_class,worker,truth,lint", "Item,Task Class,Worker,Truth,Lint"),
        VERDICTS.replace("b,code", "b,Code"),
        VERDICTS.replace("c,docs", "item,task_class,worker,truth,lint,judge\nc,docs"),
        "".join(f"{index or ''},{line}\n" for index, line in enumerate(VERDICTS.splitlines())),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    matrix = read(tmp_path, text)
    assert (matrix.items, matrix.task_classes) == (["a", "b", "c"], ["code", "code", "docs"])
    assert matrix.members == [Member("lint", "tools", 0.5), Member("judge", "model", 1200)]
    assert (matrix.cells.tolist(), matrix.good.tolist()) == ([[1, 0], [0, -1], [1, 1]], [True, False, False])
    assert [author and author.name for author in matrix.authors] == ["w", "w", None]
    assert not matrix.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERDICTS.replace("c,docs", "a,docs"), "line 4, column 'item': 'a' is already on line 2"),
        (VERDICTS.replace("w,1,1,0", "w,1,maybe,0"), "line 2, column 'lint': 'maybe' should be 1, 0 or empty"),
        (VERDICTS.replace("w,1,", "w,0.5,"), "line 2, column 'truth'"),
        (VERDICTS.replace("judge", "jugde"), "column 'jugde' is not in verifiers.csv"),
        (VERDICTS.replace("judge", "lint"), "two columns named 'lint'"),
        (VERDICTS.replace("judge", "LINT"), "two columns for 'lint'"),
        (VERDICTS.replace("docs", "docs,more"), "line 4: column 7 is beyond the 6 headings"),
        (VERDICTS.replace(",lint", ","), "column 5 has values but no heading"),
        (VERDICTS.replace("truth", "label"), "--truth-column label --verifier-columns lint,judge"),
        ('item,truth,lint,remark\na,1,1,"open\nb,0,0,\n', "line 2: .* a quote out of place"),
        (VERDICTS.splitlines()[0], "headings but no rows"),
        (VERDICTS.encode("utf-16"), "as UTF-8"),
        (VERDICTS.replace("a,code", "a" * 600 + ",code"), "limit of 512 characters"),
        ("item,truth,probe,lint\na,1,1,1\n", "a probe is known to be bad"),
        ("item,truth,probe,probe_kind,lint\na,0,0,x,1\n", "not a probe"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(AveError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("registry", "costs"),
    [
        ("verifier;family;cost\nlint;a;0,5\njudge;b;1,250\n", [0.5, 1.25]),
        ("verifier,family,cost\nlint,a,$2\njudge,b,1.250\n", [2, 1.25]),
        ("verifier,family\nlint,a\njudge,b\n", [1, 1]),
    ],
)
def test_costs_in_either_notation(tmp_path, registry, costs):
    assert read(tmp_path, verifiers=registry).costs.tolist() == costs


@pytest.mark.parametrize(
    ("registry", "message"),
    [
        ('verifier,family,cost\nlint,a,1\njudge,b,"1,250"\n', "ambiguous; write 1250 or 1.2500"),
        ("verifier;family;cost\nlint;a;0,5\njudge;b;1.250\n", "ambiguous"),
        ("verifier,family,cost\nlint,a,-1\njudge,b,1\n", "0 or more"),
        ("verifier,family,cost\nlint,a,1e99\njudge,b,1\n", "over the limit"),
        ("verifier,family,Cost (USD)\nlint,a,1\njudge,b,2\n", "just 'cost'"),
    ],
)
def test_a_doubtful_cost_is_never_guessed(tmp_path, registry, message):
    with pytest.raises(AveError, match=message):
        read(tmp_path, verifiers=registry)


@pytest.mark.parametrize("registry", [None, "verifier,family\nlint,OpenAI\njudge,openai\n"])
def test_no_independence_comes_from_a_missing_or_misspelt_family(tmp_path, registry):
    assert len({member.family for member in read(tmp_path, verifiers=registry).members}) == 1


def test_what_is_left_out_is_said(tmp_path):
    matrix = read(tmp_path, "item,truth,lint,remark\na,1,1,looks fine\nb,0,0,\n")
    assert [member.name for member in matrix.members] == ["lint"]
    assert "'remark'" in matrix.notes[0] and "'judge'" in matrix.notes[1]


def test_a_folder_holds_one_layout(tmp_path):
    with pytest.raises(AveError, match="neither"):
        read_matrix(tmp_path)
    (tmp_path / "Outcomes.CSV").write_text("task,w1,w2\nt,1,0\n")
    assert isinstance(read_matrix(tmp_path), Outcomes)
    with pytest.raises(AveError, match="both"):
        read(tmp_path)


def test_too_many_verifiers_are_refused(tmp_path):
    count = limits.VERIFIERS + 1
    with pytest.raises(AveError, match="over the limit of 500"):
        read(tmp_path, "item,truth," + ",".join(f"v{n}" for n in range(count)) + "\na,1" + ",1" * count, None)


def test_grades_out_of_one_number_are_scores_and_other_fractions_are_not(tmp_path):
    text = "item,truth,judge,passed\na,1,8/10,3/4\nb,0,2.5 / 10,1/7\nc,1,9,2/2\nd,0,N/A,0/3\n"
    matrix = read(tmp_path, text, verifiers=None)
    assert [member.name for member in matrix.members] == ["judge"]
    assert matrix.scores[:, 0].tolist() == pytest.approx([8, 2.5, 9, float("nan")], nan_ok=True)
