"""A bill for people to read: the same headlines and tables as text, or as one HTML file that needs nothing else."""

from pathlib import Path
from typing import Any, NamedTuple

from ave_adapters.plain_text import amount, indent, moment, percent, plural, show, table

Row = dict[str, Any]

_STANDINGS = {
    "over": "over the target of",
    "under": "within the target of",
    "unproven": "not yet told apart from the target of",
}
_CAUSES = {
    "deadline": "past their deadline",
    "waited": "never routed",
    "attempts": "out of attempts",
    "unanswered": "escalated and never answered",
}


class Headline(NamedTuple):
    label: str
    figure: str
    detail: str


class Table(NamedTuple):
    title: str
    about: str
    heads: tuple[str, ...]
    rows: list[list[str]]
    numbers: range
    """The columns that hold numbers."""


def render(report: Row) -> str:
    lines = [f"Report for pool {show(report['pool'])}, {_period(report)}"]
    lines += [f"Note: {show(note)}" for note in report["notes"]]
    lines += ["", *indent(table(("", "", ""), _headlines(report))[1:])]
    for each in _tables(report):
        lines += ["", f"{each.title}. {each.about}", *indent(table(each.heads, each.rows) if each.rows else ["none"])]
    return "\n".join(lines)


def as_html(report: Row) -> str:
    from jinja2 import Template

    page = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
    parts = {"headlines": _headlines(report), "tables": _tables(report), "period": _period(report)}
    return page.render(pool=report["pool"], notes=report["notes"], **parts)


def _period(report: Row) -> str:
    from_s, to_s = report["period"]["from_s"], report["period"]["to_s"]
    return f"from {'its start' if from_s is None else moment(from_s)} to {moment(to_s)}"


def _headlines(report: Row) -> list[Headline]:
    spend, every, decisions = report["spend"], report["every_check"], report["decisions"]
    parts = f"workers {amount(spend['workers'])}, checks {amount(spend['verifiers'])}, people {amount(spend['people'])}"
    saving = f"{percent(every['share'])} of the {amount(every['cost'])} that every check on every candidate would cost"
    alone = f"{decisions['alone']:,} of {plural(decisions['decided'], 'candidate')}, including any audited afterwards"
    lost = ", ".join(f"{count:,} {_CAUSES.get(cause, cause)}" for cause, count in decisions["lost"].items())
    return [
        Headline("Spent", amount(spend["total"]), parts),
        Headline("Saved on checks", amount(every["saved"]), saving if every["cost"] else "there was nothing to check"),
        Headline("Decided alone", percent(decisions["share_alone"]), alone),
        _rate("Escape rate", report["escapes"]),
        _rate("False rejects", report["false_rejects"]),
        Headline("Known escapes", f"{report['escapes']['known']:,}", "accepted, then found by an audit or an incident"),
        Headline("Units lost", f"{sum(decisions['lost'].values()):,}", lost or "none was shed, and none expired"),
    ]


def _rate(label: str, row: Row) -> Headline:
    if row["interval"] is None:
        aim = "" if row["target"] is None else f"; the target is {percent(row['target'])}"
        return Headline(label, percent(row["rate"]), row["withheld"] + aim)
    aim = "no target is set" if row["target"] is None else f"{_STANDINGS[row['standing']]} {percent(row['target'])}"
    low, high = map(percent, row["interval"])
    return Headline(label, percent(row["rate"]), f"{low} to {high}, from {plural(row['audits'], 'audit')}; {aim}")


def _tables(report: Row) -> list[Table]:
    counts = ("attempts", "accepted", "rejected", "escapes")
    workers = [
        [row["worker_id"], amount(row["spent"]), *(f"{row[key]:,}" for key in counts), amount(row["cost_per_accept"])]
        for row in report["workers"]
    ]
    verifiers = [
        [row["verifier_id"], amount(row["spent"]), f"{row['checks']:,}", row["alone"]["text"]]
        for row in report["verifiers"]
    ]
    cancelling = [[row["verifier_id"], row["cancelling"]["text"]] for row in report["verifiers"] if row["checks"]]
    people = [
        [row["task"], amount(row["spent"]), f"{row['asked']:,}", f"{row['answered']:,}"]
        for row in report["people"]["rows"]
    ]
    units = "Costs are in the units that the fleet states them in."
    alone = "Alone means that no other verifier rejected the candidate. Intervals are 95%."
    one_by_one = "Each line supposes that the others stay. Run ave check first, on a fleet file without it."
    tables = [
        Table("Workers", units, ("worker", "spent", *counts, "cost per accept"), workers, range(1, 7)),
        Table("Verifiers", alone, ("verifier", "spent", "checks", "what it alone caught"), verifiers, range(1, 3)),
        Table("Cancelling a verifier", one_by_one, ("verifier", "effect"), cancelling, range(0)),
        Table("People", report["people"]["text"], ("task", "spent", "asked", "answered"), people, range(1, 4)),
    ]
    if spells := [_spell(row) for row in report["verifiers"] if row["lenient"]]:
        about = "Each rejected at most a quarter of what it usually does, of work that was as risky."
        tables.append(Table("Lenient spells", about, ("verifier", "from", "to", "what happened"), spells, range(0)))
    return tables


def _spell(row: Row) -> list[str]:
    spell = row["lenient"]
    ends = ("-" if spell[end] is None else moment(spell[end]).replace("T", " ") for end in ("from_s", "to_s"))
    return [row["verifier_id"], *ends, spell["text"]]
