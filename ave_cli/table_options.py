"""The options that say which column of a table is which, for every command that reads one."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ave_adapters.tables.layout import Layout


def _names(text: str) -> list[str]:
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise argparse.ArgumentTypeError("should be one name or several, separated by commas")
    return names


def add_arguments(parser: argparse.ArgumentParser, *, outcomes: bool = False) -> None:
    """With `outcomes`, also the options for a table of which workers solved which tasks."""
    group = parser.add_argument_group("the table's columns", "Needed only where its headings are not AVE's own.")

    def one(option: str, meaning: str) -> None:
        group.add_argument(option, metavar="NAME", help=meaning)

    def several(option: str, meaning: str, metavar: str = "A,B") -> None:
        group.add_argument(option, type=_names, action="extend", default=[], metavar=metavar, help=meaning)

    several("--item-column", "names the item, or several columns that do so together (item, task or id)", "NAME")
    truth = group.add_mutually_exclusive_group().add_argument
    truth("--truth-column", metavar="NAME", help="1 for good, 0 for defective, empty if unknown (truth)")
    truth("--defect-column", metavar="NAME", help="the truth the other way round: 1 for defective")
    group.add_argument("--truth-file", type=Path, metavar="FILE", help="another table that holds the truth")
    several("--verifier-columns", "the verifiers' verdicts or scores (every column of verdicts or numbers)")
    if outcomes:
        several("--worker-columns", "whether each worker solved the task")
    several("--feature-columns", "what is known of an item before any check, such as its length")
    several("--ignore-columns", "columns to leave out")
    one("--class-column", "the kind of task (task_class)")
    one("--worker-column", "who made the item (worker)")
    one("--time-column", "fixes the order of the items (time)")
    one("--verifier-name-column", "long format: the verifier that a row is about (verifier)")
    one("--verdict-column", "long format: the verdict (verdict)")
    one("--score-column", "long format: the score (score)")
    one("--cost-column", "long format: what the row cost (cost)")
    several("--accept-words", "more words that mean good or accept")
    several("--reject-words", "more words that mean defective or reject")
    one("--sheet", "the sheet of a workbook")


def layout(args: argparse.Namespace) -> "Layout":
    from ave_adapters.tables.layout import Layout

    return Layout(**{part.name: getattr(args, part.name) for part in fields(Layout) if hasattr(args, part.name)})
