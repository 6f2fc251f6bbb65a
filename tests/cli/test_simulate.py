import json
import re

import pytest

from ave_cli.main import main
from ave_core.policy import PRESETS
from ave_sim.reports import text
from ave_sim.studies.metrics import PARETO
from ave_sim.studies.policies import DEFAULT
from ave_sim.studies.runs import run_one
from ave_sim.studies.sweeps import SWEEPS

SMALL = ["--seeds", "2", "--units", "50"]


@pytest.mark.slow
def test_every_study_reports_in_every_format(tmp_path, capsys):
    page = tmp_path / "report.html"
    chosen = ["all", "--sweep", "outages", "--mechanism", "staging", "--jobs", "1"]
    status = main(["simulate", *chosen, *SMALL, "--json", "--strict", "--html", str(page)])
    report = json.loads(capsys.readouterr().out)
    assert status == (not all(claim["passed"] for claim in report["checks"] + report["falsification"]))
    presets = report["comparisons"][0]["rows"]
    assert [row["policy"] for row in presets] == list(PRESETS)
    assert presets[0]["measures"].keys() >= PARETO.keys()
    cost = presets[0]["measures"]["review_cost"]
    assert cost["low"] < cost["mean"] < cost["high"]
    assert len(report["falsification"]) == 8
    html = page.read_text(encoding="utf-8")
    assert html.count('<img src="data:image/svg+xml') == len(report["comparisons"]) + 3
    assert not re.search(r'(src|href)="(?!data:|#)|<script', html)
    for shown in (html, text.render(report)):
        assert report["falsification"][-1]["claim"] in shown[-600:]
        assert "outages" in shown


def test_figures_do_not_depend_on_the_number_of_processes(capsys):
    printed = []
    for jobs in ("1", "2"):
        assert main(["simulate", "--world", "scarce", *SMALL, "--jobs", jobs]) == 0
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
    assert "Presets in scarce" in printed[0]


@pytest.mark.parametrize("name", SWEEPS)
def test_each_sweep_changes_what_happens(name):
    units = 400 if name == "human-cost" else 60  # a person is seldom needed
    mild, *_, severe = SWEEPS[name].cells(DEFAULT)
    runs = [run_one((cell, 0, units)) for cell in (mild, severe)]
    assert repr(runs[0].measures) != repr(runs[1].measures)
    assert runs[1].measures["dead_letters"] == 0


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["presents"], "no study 'presents'"),
        (["--world", "mars"], "no world 'mars'"),
        (["--sweep", "x"], "no sweep 'x'"),
        (["--mechanism", "x"], "no mechanism 'x'"),
        (["drift", "--world", "base"], "--world applies to"),
        (["--html", "no/such/folder/report.html"], "--html"),
    ],
)
def test_a_bad_option_is_named_before_anything_runs(words, named, capsys):
    assert main(["simulate", *words]) == 2
    assert named in capsys.readouterr().err


def test_one_seed_and_a_few_units_make_a_quick_trial(capsys):
    assert main(["simulate", "presets", "--seeds", "1", "--units", "10", "--jobs", "1"]) == 0
    assert "on 1 seed, of 10 work units" in capsys.readouterr().out
