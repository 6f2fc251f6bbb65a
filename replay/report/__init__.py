"""The bill for a period: `report` gives it as plain data, `render` as text, and `as_html` as one file."""

from replay.report.bill import Statement, bill, report
from replay.report.document import as_html, render

__all__ = ["Statement", "as_html", "bill", "render", "report"]
