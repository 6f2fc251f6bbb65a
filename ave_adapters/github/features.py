"""What a change's files say about it: its features, its risk and the checks that it needs."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ave_adapters.github.config import path_pattern
from ave_adapters.github.facts import Pull
from ave_adapters.github.roster import Roster

MOST_FILES = 3_000
"""GitHub lists no more."""

Features = dict[str, str | int | bool]


def _paths(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(path_pattern, patterns)), re.DOTALL)


_TESTS = _paths("test", "tests", "spec", "__tests__", "test_*", "*_test.*", "*.test.*", "*.spec.*", "*Test.*")
_DOCS = _paths("docs", "*.md", "*.rst")
_WORKFLOWS = _paths(".github/workflows", ".github/actions")


class File(Struct):
    filename: str
    additions: int = 0
    deletions: int = 0
    previous_filename: str | None = None


class Assessment(NamedTuple):
    risk: float
    required: tuple[str, ...]
    features: Features


def assess(roster: Roster, repository: str, pull: Pull, files: Sequence[File] | None) -> Assessment:
    """Where the files are not all known, every rule applies."""
    config = roster.config
    # Moving a file out of a guarded folder changes that folder too.
    paths = [path for file in files or () for path in (file.filename, file.previous_filename) if path]
    all_known = files is not None and len(files) < MOST_FILES

    def touches(pattern: re.Pattern[str]) -> bool:
        return not all_known or any(map(pattern.fullmatch, paths))

    rules = [rule for rule in config.paths if rule.covers(repository) and touches(rule.pattern)]
    risks = [config.risk, *(rule.risk for rule in rules)]
    if roster.worker_of(pull.author) is None:
        risks.append(config.unmapped_risk)
    if files is not None and touches(_WORKFLOWS):  # such a change can turn its own checks green
        risks.append(config.workflow_risk)
    added = roster.offered(repository, tuple(name for rule in rules for name in rule.required))
    required = tuple(dict.fromkeys((*roster.required(repository), *added)))
    features: Features = {"repository": repository, "fork": pull.fork}
    return Assessment(max(risks), required, features if files is None else features | _features_of(files))


def _features_of(files: Sequence[File]) -> Features:
    lines_by_folder: Counter[str] = Counter()
    for file in files:
        folder, slash, _ = file.filename.partition("/")
        lines_by_folder[folder[:100] if slash else "."] += file.additions + file.deletions
    tests = [file for file in files if _TESTS.fullmatch(file.filename)]
    return {
        "lines_added": sum(file.additions for file in files),
        "lines_deleted": sum(file.deletions for file in files),
        "files": len(files),
        "folders": len({file.filename.rpartition("/")[0] for file in files}),
        "main_path": lines_by_folder.most_common(1)[0][0] if files else ".",
        "tests_touched": bool(tests),
        "test_lines_deleted": sum(file.deletions for file in tests),
        "docs_only": bool(files) and all(_DOCS.fullmatch(file.filename) for file in files),
    }
