"""Prometheus metrics: the server's own, the consumer lag, and each pool's vital signs."""

from collections.abc import Iterator, Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ave_web.backend import Report, Status
from ave_web.views.concerns import concerns
from replay.inbox import KINDS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_LEVELS = {
    "verification_debt": "Review cost spent beyond capacity and not yet paid back.",
    "temperature": "Routing temperature.",
    "open_units": "Work units that are not settled.",
    "running": "Attempts under way.",
    "deferred": "Work units in the deferral queue.",
    "infeasible": "Work units that no worker can take.",
    "open_candidates": "Candidates under review.",
    "escalated": "Candidates that wait for a person or another verifier.",
    "held": "Events that wait for the unit or candidate that they name.",
    "worker_concentration": "HHI of recent attempts by worker family.",
    "verifier_concentration": "HHI of recent checks by verifier family.",
    "nominal_votes": "Verifiers asked for each recent candidate.",
    "effective_votes": "The independent votes that they amount to.",
}


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Counter("ave_http_requests", "Answered requests.", ["route", "status"], registry=registry)
        seconds = Histogram("ave_http_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.events = Counter("ave_http_events", "Posted events that were made durable.", registry=registry)
        self.refused = Counter("ave_http_refused_posts", "Posts that were turned away whole.", registry=registry)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)

    def answered(self, route: str, status: int, took_s: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(took_s)

    def render(self, status: Status, waiting: int, timed: Sequence[tuple[Report, float]]) -> bytes:
        """`timed` has each pool's report, with the time that it is for that pool."""
        now, reports = CollectorRegistry(), [report for report, _ in timed]
        pools = [*_levels(reports), *_totals(reports), *_escapes(reports), *_for_people(timed)]
        now.register(_Fixed([*_process(status, waiting), *pools]))
        return generate_latest(self._registry) + generate_latest(now)


class _Fixed:
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics


def _process(status: Status, waiting: int) -> Iterator[Metric]:
    yield GaugeMetricFamily("ave_healthy", "What /healthz says.", status.healthy)
    yield GaugeMetricFamily("ave_ready", "What /readyz says.", status.ready)
    yield GaugeMetricFamily("ave_sequencer", "Whether this process orders the inputs.", status.sequencer)
    text = "Inputs not yet journaled (stage input) and frames not yet folded (stage journal)."
    lag = GaugeMetricFamily("ave_consumer_lag", text, labels=["stage", "partition"])
    lag.add_metric(["input", ""], status.input_lag + waiting)
    for partition, frames in sorted(status.journal_lag.items()):
        lag.add_metric(["journal", str(partition)], frames)
    yield lag


def _levels(reports: Sequence[Report]) -> Iterator[Metric]:
    for name, text in _LEVELS.items():
        level = GaugeMetricFamily(f"ave_{name}", text, labels=["pool"])
        for report in reports:
            if report[name] is not None:
                level.add_metric([report["pool"]], report[name])
        yield level
    prices = GaugeMetricFamily("ave_shadow_price", "Price of a scarce resource.", labels=["pool", "resource"])
    use = GaugeMetricFamily("ave_utilization", "Last window's share of capacity.", labels=["pool", "resource"])
    quarantined = GaugeMetricFamily("ave_quarantined_verifiers", "Verifiers in quarantine.", labels=["pool"])
    gaps = GaugeMetricFamily("ave_independence_gaps", "Workers' risk bands whose floor cannot be met.", labels=["pool"])
    for report in reports:
        for resource, price in report["prices"].items():
            prices.add_metric([report["pool"], resource], price)
            use.add_metric([report["pool"], resource], report["utilization"][resource])
        quarantined.add_metric([report["pool"]], sum(each["quarantined"] for each in report["verifiers"].values()))
        gaps.add_metric([report["pool"]], len(report["independence_gaps"]))
    yield from (prices, use, quarantined, gaps)


def _totals(reports: Sequence[Report]) -> Iterator[Metric]:
    inputs = CounterMetricFamily("ave_inputs", "Inputs applied: the pool's next offset.", labels=["pool"])
    counts = CounterMetricFamily("ave_happenings", "Units, verdicts, dead letters and so on.", labels=["pool", "what"])
    breaches = GaugeMetricFamily("ave_probe_breaches", "Known-bad probes that verifiers passed.", labels=["pool"])
    for report in reports:
        inputs.add_metric([report["pool"]], report["offset"])
        breaches.add_metric([report["pool"]], report["probe_breaches"])
        for what, count in ({"dead_letters": 0} | report["counts"]).items():
            counts.add_metric([report["pool"], what], count)
    yield from (inputs, counts, breaches)


def _escapes(reports: Sequence[Report]) -> Iterator[Metric]:
    text = "Defects among audited accepts, and the bounds of its 95% interval."
    rates = GaugeMetricFamily("ave_escape_rate", text, labels=["pool", "risk", "value"])
    for report in reports:
        for risk, row in (report["audits"]["by_risk"] | {"all": report["audits"]["overall"]}).items():
            for name, value in zip(("rate", "low", "high"), (row["rate"], *(row["interval"] or ())), strict=False):
                if value is not None:
                    rates.add_metric([report["pool"], risk, name], value)
    yield rates


def _for_people(timed: Sequence[tuple[Report, float]]) -> Iterator[Metric]:
    owed = GaugeMetricFamily("ave_owed", "Entries in the inbox.", labels=["pool", "kind"])
    oldest = GaugeMetricFamily("ave_owed_oldest_seconds", "How long the oldest has waited.", labels=["pool", "kind"])
    escaped = GaugeMetricFamily("ave_escaped_defects", "Accepted, and then found defective.", labels=["pool"])
    lost = CounterMetricFamily("ave_units_lost", "Units that were shed or expired.", labels=["pool", "cause"])
    standing = GaugeMetricFamily("ave_concern", "1 for what the page says needs attention.", labels=["pool", "kind"])
    for report, now_s in timed:
        pool = report["pool"]
        for kind in KINDS:
            since_s = report["owed"][kind]["oldest_s"]
            owed.add_metric([pool, kind], report["owed"][kind]["count"])
            oldest.add_metric([pool, kind], 0.0 if since_s is None else max(now_s - since_s, 0.0))
        escaped.add_metric([pool], report["owed"]["escaped"])
        # A counter must be seen at zero, or Prometheus misses its first rise.
        for cause, count in ({"shed": 0} | report["accounts"]["lost"]).items():
            lost.add_metric([pool, cause], count)
        for concern in concerns(report, now_s):
            standing.add_metric([pool, concern.kind], 1)
    yield from (owed, oldest, escaped, lost, standing)
