"""Who may post and read what, and the checks that keep other web pages out."""

import hmac
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from aiohttp import web

from ave_core.errors import AveError
from ave_core.events.catalog import INPUTS, OUTPUTS
from ave_web.problems import Problem

TOKEN_CHARS = 16
_TOKEN = re.compile(rf"[!-~]{{{TOKEN_CHARS},}}")
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::[0-9]*)?")
_INPUT_TOPICS = frozenset(model.topic for model in INPUTS.values())
_OUTPUT_TOPICS = frozenset(model.topic for model in OUTPUTS.values())


@dataclass(frozen=True)
class Role:
    """Rights go by topic, as Kafka's do."""

    name: str
    variable: str
    """The environment variable that holds its token."""
    posts: frozenset[str]
    reads: frozenset[str]

    @property
    def sees_evidence(self) -> bool:
        """Evidence, state and explanations all show which candidates are probes."""
        return "evidence" in self.reads

    @cached_property
    def output_types(self) -> frozenset[str]:
        return frozenset(name for name, model in OUTPUTS.items() if model.topic in self.reads)


OPERATOR = Role("operator", "AVE_HTTP_TOKEN", _INPUT_TOPICS, _OUTPUT_TOPICS)
ROLES = (
    OPERATOR,
    Role("viewer", "AVE_HTTP_VIEWER_TOKEN", frozenset(), _OUTPUT_TOPICS),
    Role("producer", "AVE_HTTP_PRODUCER_TOKEN", _INPUT_TOPICS - {"control"}, _OUTPUT_TOPICS - {"evidence"}),
    # A worker that could post verdicts or outcomes would be its own judge.
    Role(
        "worker",
        "AVE_HTTP_WORKER_TOKEN",
        frozenset({"candidates", "findings"}),
        frozenset({"route-decisions", "cohort-allocations", "cohort-guidance"}),
    ),
    Role("verifier", "AVE_HTTP_VERIFIER_TOKEN", frozenset({"verification-results"}), frozenset({"verification-plans"})),
)


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    """With no token set, whoever reaches the loopback address is an operator. With one, every caller needs one."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._roles: dict[bytes, Role] = {}
        for role in ROLES:
            if role.variable not in environment:
                continue
            # An empty value is usually a secret that failed to load, so it must not mean "no token".
            if not _TOKEN.fullmatch(token := environment[role.variable].strip()):
                raise AveError(f"{role.variable} should be at least {TOKEN_CHARS} ASCII characters, without spaces")
            if (other := self._roles.setdefault(token.encode(), role)) is not role:
                raise AveError(f"{role.variable} is the same as {other.variable}; give each role its own token")
        if self._roles and OPERATOR not in self._roles.values():
            raise AveError(f"set {OPERATOR.variable} too: once any token is set, operators need one")

    def check_address(self, host: str) -> None:
        if not (self._roles or is_loopback(host)):
            raise AveError(f"listening on {host!r} needs a token: set {OPERATOR.variable} to a long random secret")

    def check_host(self, request: web.Request) -> None:
        """A page can point its own name at 127.0.0.1. It gains nothing where a token is needed, since it has none."""
        if self._roles:
            return
        named = _HOST.fullmatch(request.headers.get("Host", ""))
        if not (named and is_loopback(named[1] or named[2])):
            raise Problem(403, "Host", f"should be localhost or a loopback address, unless {OPERATOR.variable} is set")
        for header in ("Forwarded", "X-Forwarded-For"):
            if header in request.headers:
                raise Problem(403, header, f"serving through a proxy needs a token; set {OPERATOR.variable}")

    def role_of(self, request: web.Request) -> Role:
        """The token is never a cookie, so a browser never adds it to another page's request."""
        if not self._roles:
            return OPERATOR
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Problem(401, "Authorization", "is required, as `Bearer TOKEN`")
        given = token.strip().encode(errors="replace")
        for known, role in self._roles.items():
            if hmac.compare_digest(given, known):
                return role
        raise Problem(401, "Authorization", "this server has no such token")


def check_origin(request: web.Request) -> None:
    """Refuses what a browser sends on behalf of another page, even one on another port of this machine."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site == "same-origin":
        return  # The browser's word holds even behind a proxy that changes the Host header.
    if origin is not None and origin.partition("://")[2].lower() != request.headers.get("Host", "").lower():
        raise Problem(403, "Origin", "another web page may not use this server")
    if site not in (None, "none"):
        raise Problem(403, "Sec-Fetch-Site", "another web page may not use this server")
