"""A stand-in for GitHub's REST API, on loopback: paging, ETags, an App's tokens, both rate limits, and outages.

Whatever a client does that GitHub's schemas or rules forbid is recorded in `faults`.
"""

import hashlib
import json
import math
import secrets
import time
from collections import Counter
from contextlib import asynccontextmanager
from functools import cache

import jwt
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.adapters.github.standin import endpoints, shapes
from tests.adapters.github.standin.world import AVE_APP

TOKEN = "a-personal-token-for-the-stand-in"
PREFIX = "/api/v3"
_IN_FLIGHT = 24
"""Requests that were on their way when a limit began are not the client's fault."""


@cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


def app_key_pem():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return app_key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())


class StandIn:
    def __init__(self, world, page_size=100):
        self.world, self.page_size = world, page_size
        self.url = None
        self.faults = []
        self.counts = Counter()
        self.writes, self.last_written = [], None
        self.tokens = set()
        self.forbidden = set()
        """Endpoints for which the client lacks the permission."""
        self.failing = 0
        """How many of the next requests meet an outage."""
        self.lose_answer = set()
        """Endpoints whose next write takes effect, and is then answered with an error."""
        self.before = self.after = None
        """Called with each endpoint's name, before it is served and after it has taken effect."""
        self._limit, self._limited_until, self._refused = None, 0.0, 0

    def limit(self, kind):
        """The next request meets the `primary` or the `secondary` rate limit, which lasts a second or two."""
        self._limit, self._limited_until, self._refused = kind, None, 0

    @asynccontextmanager
    async def running(self):
        app = web.Application()
        for endpoint in endpoints.ALL:
            app.router.add_route(endpoint.method, PREFIX + endpoint.path, self._handler(endpoint))
        app.router.add_route("*", "/{path:.*}", self._unknown)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}{PREFIX}"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _unknown(self, request):
        self.faults.append(f"no such endpoint: {request.method} {request.path}")
        return _error(404, "Not Found")

    def _handler(self, endpoint):
        async def handle(request):
            try:
                body = await request.read()
            except ConnectionError:
                return _error(400, "Problems parsing JSON")
            self.counts["requests"] += 1
            try:
                if self.before:
                    self.before(endpoint.name)
                refusal = self._refusal(request, endpoint)
                return self._serve(request, endpoint, body) if refusal is None else refusal
            except endpoints.Refusal as error:
                return _error(*error.args)
            except Exception as error:
                self.faults.append(f"{request.method} {request.path_qs}: {error!r}")
                return _error(422, "Validation Failed")

        return handle

    def _refusal(self, request, endpoint):
        if self.failing:
            self.failing -= 1
            self.counts["outage"] += 1
            if self.failing % 3 == 1 and request.transport:
                request.transport.abort()
            return web.Response(status=502, text="<html>Bad gateway</html>", content_type="text/html")
        if self._limited_until is None:
            self._limited_until = time.time() + 1 if self._limit == "secondary" else math.ceil(time.time() + 0.1)
        if (left_s := self._limited_until - time.time()) > 0:
            self._refused += 1
            self.counts[self._limit] += 1
            assert self._refused <= _IN_FLIGHT, "the client carries on while it is limited"
            if self._limit == "secondary":
                return _error(403, "You have exceeded a secondary rate limit.", {"Retry-After": str(math.ceil(left_s))})
            return _error(403, "API rate limit exceeded", _quota(0, self._limited_until))
        if not self._is_signed_in(request, endpoint):
            return _error(401, "Bad credentials")
        return _error(403, "Resource not accessible by integration") if endpoint.name in self.forbidden else None

    def _is_signed_in(self, request, endpoint):
        credential = request.headers.get("Authorization", " ").split(" ")[1]
        if endpoint.as_app:
            claims = jwt.decode(credential, app_key().public_key(), ["RS256"])
            return claims["iss"] == str(AVE_APP["id"]) and claims["exp"] - claims["iat"] <= 600
        return credential == TOKEN or credential in self.tokens

    def _serve(self, request, endpoint, body):
        assert request.headers["X-GitHub-Api-Version"] == "2022-11-28" and request.headers["User-Agent"]
        assert request.query.keys() <= endpoints.parameters(endpoint), f"unknown parameter in {request.query}"
        given = json.loads(body) if body else {}
        if endpoint.body:
            shapes.check_request(endpoint.body(given) if callable(endpoint.body) else endpoint.body, body)
        place = dict(request.match_info)
        repo = self.world.repos.get(f"{place.pop('owner', '')}/{place.pop('repo', '')}")
        if repo is None and "{repo}" in endpoint.path:
            raise endpoints.Refusal(404, "Not Found")
        by_token = request.headers["Authorization"].endswith(TOKEN)
        found = endpoint.serve(endpoints.Call(self, repo, request.query, given, by_token), **place)
        if endpoint.method != "GET" and not endpoint.as_app:
            self.writes.append((endpoint.name, given))
            self.last_written = found
        if self.after:
            self.after(endpoint.name)
        if endpoint.name in self.lose_answer:
            self.lose_answer.discard(endpoint.name)
            return _error(504, "We couldn't respond to your request in time.")
        return self._answer(request, endpoint, found)

    def _answer(self, request, endpoint, found):
        headers = _quota(4999, time.time() + 3600)
        if endpoint.answer is None:
            return web.Response(status=204, headers=headers)
        if "page" in endpoints.parameters(endpoint):
            size, page = min(int(request.query.get("per_page", 30)), self.page_size), int(request.query.get("page", 1))
            if page * size < len(found):
                headers["Link"] = f'<{request.url.update_query(page=page + 1)}>; rel="next"'
            self.counts["later pages"] += page > 1
            items = found[(page - 1) * size : page * size]
            found = {"total_count": len(found), endpoint.key: items} if endpoint.key else items
        if endpoint.method == "GET":
            headers["ETag"] = f'"{hashlib.md5(repr((found, headers.get("Link"))).encode()).hexdigest()}"'
            if request.headers.get("If-None-Match") == headers["ETag"]:
                return web.Response(status=304, headers=headers)
        self.counts["charged"] += 1
        status = 201 if endpoint.method == "POST" else 200
        body = shapes.published(endpoint.answer, found)
        return web.Response(status=status, body=body, headers=headers, content_type="application/json")

    def new_token(self):
        self.tokens.add(token := f"ghs_{secrets.token_hex(8)}")
        return token


def _quota(remaining, reset_s):
    return {
        "X-RateLimit-Limit": "5000",
        "X-RateLimit-Remaining": str(remaining),
        "X-RateLimit-Reset": str(int(reset_s)),
    }


def _error(status, message, headers=None):
    body = shapes.published("BasicError", {"message": message})
    return web.Response(status=status, body=body, headers=headers, content_type="application/json")
