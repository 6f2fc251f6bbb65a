"""Tells who is calling from the request's token, and keeps other web pages out."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from aiohttp import web

from ave_core.errors import AveError
from ave_web.problems import Problem
from streams.identity import OPERATOR, Caller
from streams.identity.credentials import Credential, hash_of
from streams.identity.folder import AccessFolder
from streams.identity.roles import PEER, PRODUCER, VERIFIER, VIEWER, WORKER

TOKEN_CHARS = 16
OWNER_VARIABLE = "AVE_HTTP_TOKEN"
SHARED_ROLES = {
    OWNER_VARIABLE: OPERATOR,
    "AVE_HTTP_VIEWER_TOKEN": VIEWER,
    "AVE_HTTP_PRODUCER_TOKEN": PRODUCER,
    "AVE_HTTP_WORKER_TOKEN": replace(WORKER, posts=WORKER.posts | PEER.posts, reads=WORKER.reads | PEER.reads),
    "AVE_HTTP_VERIFIER_TOKEN": VERIFIER,
}
"""The environment variables that each hold a token for a whole role."""

_TOKEN = re.compile(rf"[!-~]{{{TOKEN_CHARS},}}")
_OWNER = Caller(OPERATOR)

Issued = Callable[[str], Credential | None]
"""Finds a credential in force by its token's hash, without waiting for the network."""


def configured_tokens(environment: Mapping[str, str]) -> dict[str, str]:
    """The variable that holds each token, by the token's hash."""
    variables: dict[str, str] = {}
    for variable in SHARED_ROLES:
        if variable not in environment:
            continue
        # An empty value is usually a secret that failed to load, so it must not mean "no token".
        if not _TOKEN.fullmatch(token := environment[variable].strip()):
            raise AveError(f"{variable} should be at least {TOKEN_CHARS} ASCII characters, without spaces")
        if (other := variables.setdefault(hash_of(token), variable)) != variable:
            raise AveError(f"{variable} is the same as {other}; give each role its own token")
    return variables


class Access:
    """Only hashes are compared, so the time that a wrong token takes says nothing about a right one."""

    def __init__(self, configured: Mapping[str, str], folder: AccessFolder, issued: Issued) -> None:
        self._shared = {token_hash: Caller(SHARED_ROLES[variable]) for token_hash, variable in configured.items()}
        self._folder, self._issued = folder, issued
        self.keeps_owner_token = OWNER_VARIABLE not in configured.values()

    def caller_of(self, request: web.Request) -> Caller:
        """Looks the token up afresh each time, so that a revocation holds from the next call."""
        token_hash = hash_of(token_of(request))
        if caller := self._shared.get(token_hash):
            return caller
        try:
            if credential := self._issued(token_hash):
                return credential.caller()
            if self.keeps_owner_token and (token := self._folder.owner_token()) and hash_of(token) == token_hash:
                return _OWNER
        except OSError as error:
            raise AveError(f"cannot read the credentials: {error.strerror}") from None
        raise Problem(401, "Authorization", "this server has no such token; it may have been revoked")


def token_of(request: web.Request) -> str:
    """The token is never a cookie, so a browser never adds it to another page's request."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Problem(401, "Authorization", "is required, as `Bearer TOKEN`; `ave token --help` says how to get one")
    return token.strip()


def check_origin(request: web.Request) -> None:
    """Refuses what a browser sends on behalf of another page, even one on another port of this machine."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site == "same-origin":
        return  # The browser's word holds even behind a proxy that changes the Host header.
    if origin is not None and origin.partition("://")[2].lower() != request.headers.get("Host", "").lower():
        raise Problem(403, "Origin", "another web page may not use this server")
    if site not in (None, "none"):
        raise Problem(403, "Sec-Fetch-Site", "another web page may not use this server")
