"""The docs' examples run. A page's `python` and `sh` blocks run in order, in one folder that holds `examples/`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ave_core.events.catalog import INPUTS, OUTPUTS
from ave_core.policy import MECHANISMS, PRESETS
from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def name(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    scope = {"__name__": "example"}
    saved = tmp_path / ".variables"
    saved.touch()
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), scope)
            continue
        # Variables carry over from block to block, as in a reader's terminal.
        script = f"set -a; . {saved}\n{code.replace('uv run ', '')}\nexport -p >{saved}"
        done = subprocess.run(["bash", "-e", "-c", script], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, f"{code}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=name)
def test_named_source_files_exist(page):
    paths = re.findall(r"`((?:ave_\w+|streams|replay|schemas|scripts|tests|examples)/[\w./-]*)`", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_generated_pages_are_current():
    stale = [page for page, text in reference.pages().items() if (reference.DOCS / page).read_text() != text]
    assert stale == [], "run `python -m scripts.reference`"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_event_field_and_switch_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    models = {**INPUTS, **OUTPUTS}
    names = {*models, *MECHANISMS, *PRESETS, *(field for model in models.values() for field in model.model_fields)}
    assert sorted(word for word in names if f"`{word}" not in text) == []
