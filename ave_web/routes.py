"""Every route of the API: who may call it, its parameters, and what it answers."""

from typing import Literal, NamedTuple

from ave_core.events.base import Model
from ave_web import queries


class Route(NamedTuple):
    method: str
    path: str
    handler: str
    """The method of `Api`, and the operation's id."""
    needs: Literal["nothing", "token", "advice", "evidence", "signature"]
    """`advice` is the right to read recommendations. An extension serves a route that needs a `signature`."""
    query: type[Model]
    answer: str
    """The schema of its answer."""
    summary: str


ROUTES = (
    Route("POST", "/v1/events", "post_events", "token", queries.Nothing, "Receipt", "Post events, durably"),
    Route("GET", "/v1/outputs", "outputs", "token", queries.OutputsQuery, "Outputs", "Read or follow a pool's outputs"),
    Route("GET", "/v1/pools", "pools", "token", queries.Nothing, "Pools", "The pools, and this server's status"),
    Route("GET", "/v1/inbox", "inbox", "advice", queries.InboxQuery, "Inbox", "What people owe"),
    Route("GET", "/v1/report", "report", "evidence", queries.ReportQuery, "Report", "What a period cost and bought"),
    Route("GET", "/v1/attention", "attention", "evidence", queries.OfPool, "Attention", "What needs a person"),
    Route("GET", "/v1/state", "state", "evidence", queries.StateQuery, "State", "The evidence, now or at an offset"),
    Route("GET", "/v1/explain", "explain", "evidence", queries.ExplainQuery, "Story", "Why a decision was made"),
    Route("GET", "/v1/decisions", "decisions", "evidence", queries.DecisionsQuery, "Decisions", "Search decisions"),
    Route("GET", "/v1/series", "series", "evidence", queries.SeriesQuery, "Series", "Vital signs over time"),
    Route("POST", "/v1/github", "github_webhook", "signature", queries.Nothing, "Delivery", "Take a GitHub webhook"),
    Route("GET", "/v1/github", "github", "evidence", queries.Nothing, "GitHub", "How the GitHub adapter is doing"),
    Route("GET", "/metrics", "metrics", "evidence", queries.Nothing, "Metrics", "Prometheus metrics"),
    Route("GET", "/healthz", "health", "nothing", queries.Nothing, "Health", "503 while the process is failing"),
    Route("GET", "/readyz", "readiness", "nothing", queries.Nothing, "Readiness", "503 while starting or stopping"),
)
