"""Requests to GitHub's REST API, as an App or with a token, within both kinds of rate limit."""

import asyncio
import logging
import time
import zlib
from collections import OrderedDict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import gidgethub
import msgspec
from gidgethub.aiohttp import GitHubAPI

from ave_core.errors import AveError

log = logging.getLogger(__name__)

TOKEN, APP_ID, APP_KEY = "AVE_GITHUB_TOKEN", "AVE_GITHUB_APP_ID", "AVE_GITHUB_APP_KEY_FILE"
API_VERSION = "2022-11-28"
PAGE = 100

_TIMEOUT_S = 30.0
_CONNECTIONS = 4
_CACHED_ANSWERS = 20_000
_TOKEN_LIFE_S = 50 * 60.0
"""An installation's token lasts an hour."""
_SECONDARY_WAIT_S = 60.0
_ATTEMPTS = 5


class Unavailable(AveError):
    """GitHub did not answer, or failed. A write may still have taken effect."""


class Denied(AveError):
    """GitHub refused the request, which therefore changed nothing."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Credentials:
    token: str | None = field(default=None, repr=False)
    app_id: str | None = None
    key: bytes | None = field(default=None, repr=False)


def credentials_in(environment: Mapping[str, str]) -> Credentials | None:
    given = {name: environment[name].strip() for name in (TOKEN, APP_ID, APP_KEY) if name in environment}
    for name, value in given.items():
        if not value or (name != APP_KEY and not (value.isascii() and value.isprintable())):
            raise AveError(f"{name} is empty, or holds more than one line of ASCII")
    if not given:
        return None
    if given.keys() == {TOKEN}:
        return Credentials(token=given[TOKEN])
    if given.keys() != {APP_ID, APP_KEY}:
        raise AveError(f"set either {TOKEN}, or both {APP_ID} and {APP_KEY}")
    from gidgethub.apps import get_jwt
    from jwt import PyJWTError

    try:
        key = Path(given[APP_KEY]).read_bytes()
        get_jwt(app_id=given[APP_ID], private_key=key)
    except (OSError, PyJWTError, ValueError, TypeError, AttributeError):
        # The value is left out of the message, since it may be the key itself.
        raise AveError(f"{APP_KEY} should name a readable file that holds the App's private key, as PEM") from None
    return Credentials(app_id=given[APP_ID], key=key)


class _Answers(OrderedDict[str, Any]):
    """The latest answers with their ETags. An unchanged answer does not count against the hourly limit."""

    def __getitem__(self, url: str) -> Any:
        self.move_to_end(url)
        return msgspec.json.decode(zlib.decompress(super().__getitem__(url)))

    def __setitem__(self, url: str, entry: Any) -> None:
        *_, data, next_page = entry
        if isinstance(data, list) and len(data) == PAGE and not next_page:
            return  # A full last page keeps its ETag when a further page appears.
        super().__setitem__(url, zlib.compress(msgspec.json.encode(entry), 1))
        if len(self) > _CACHED_ANSWERS:
            del self[next(iter(self))]


class _PatientAPI(GitHubAPI):
    """Once a limit is met, every request waits: GitHub bans clients that carry on."""

    on_limit: Callable[[str], None]
    patient = False
    resume_at = 0.0

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, Mapping[str, str], bytes]:
        if urlsplit(url)[:2] != urlsplit(self.base_url)[:2]:
            raise Unavailable(f"GitHub's next page is at {urlsplit(url).netloc}, which is not the `api_url`")
        return await super()._request(method, url, headers, body)

    async def manage_rate_limit(self, *, method: str, url: str) -> None:
        while (left_s := self.resume_at - time.monotonic()) > 0:
            await asyncio.sleep(left_s)

    async def handle_rate_limit_error(
        self, *, method: str, url: str, exception: gidgethub.HTTPException, attempt: int
    ) -> bool:
        headers = exception.headers or {}
        if exception.status_code >= 500 and self.patient and attempt < _ATTEMPTS:
            await asyncio.sleep(0.1 * 3 ** (attempt - 1))
            return True
        if exception.status_code not in (403, 429):
            return False
        if "retry-after" in headers:
            wait_s = float(headers["retry-after"])
        elif headers.get("x-ratelimit-remaining") == "0":
            wait_s = max(float(headers["x-ratelimit-reset"]) - time.time(), 1.0)
        elif exception.status_code == 429 or "rate limit" in str(exception).lower():
            wait_s = _SECONDARY_WAIT_S * 2 ** (attempt - 1)
        else:
            return False
        if self.resume_at <= time.monotonic():
            self.on_limit(f"GitHub's rate limit is reached; waiting {wait_s:.0f} s")
        self.resume_at = max(self.resume_at, time.monotonic() + wait_s)
        return attempt < _ATTEMPTS


class Client:
    """A `path` is below `/repos/OWNER/REPO`. Every method raises `Unavailable` or `Denied`."""

    def __init__(self, api: _PatientAPI, credentials: Credentials, write_gap_s: float) -> None:
        self._api, self._credentials, self._write_gap_s = api, credentials, write_gap_s
        self._tokens: dict[str, tuple[str, float]] = {}
        self._signing_in = asyncio.Lock()
        self._next_write_at = 0.0
        self._own_name: str | None = None
        self.is_app = credentials.token is None

    @property
    def limited_s(self) -> float:
        """How long a rate limit still holds."""
        return max(self._api.resume_at - time.monotonic(), 0.0)

    async def own_name(self) -> str:
        """What AVE's own posts show as their poster: the App's id, or the token's login."""
        if self._own_name is None:
            with self._explained("GET", "", "its own account"):
                found = await self._api.getitem("/app" if self.is_app else "/user")
                self._own_name = str(found["id"] if self.is_app else found["login"]).lower()
        return self._own_name

    async def get(self, repository: str, path: str, **query: Any) -> Any:
        with self._explained("GET", repository, path):
            return await self._api.getitem(_url(repository, path, query), oauth_token=await self._token(repository))

    async def items(
        self, repository: str, path: str, key: str | None = None, **query: Any
    ) -> AsyncGenerator[Any, None]:
        """Every item of every page. `key` names the list, where the answer is an object."""
        with self._explained("GET", repository, path):
            url, token = _url(repository, path, query | {"per_page": PAGE}), await self._token(repository)
            async for item in self._api.getiter(url, oauth_token=token, iterable_key=key):
                yield item

    async def pause(self) -> None:
        """Waits until a write may go out. Call it before deciding what to write."""
        await asyncio.sleep(max(self._next_write_at - time.monotonic(), self.limited_s))

    async def write(self, method: str, repository: str, path: str, data: dict[str, Any]) -> Any:
        await self.pause()
        self._next_write_at = time.monotonic() + self._write_gap_s
        send = self._api.patch if method == "PATCH" else self._api.post
        with self._explained(method, repository, path):
            return await send(_url(repository, path, {}), data=data, oauth_token=await self._token(repository))

    async def _token(self, repository: str) -> str:
        if self._credentials.token is not None:
            return self._credentials.token
        async with self._signing_in:
            if self._tokens.get(repository, ("", 0.0))[1] <= time.monotonic():
                with self._explained("GET", "", f"the App's installation on {repository}"):
                    installation = await self._api.getitem(f"/repos/{repository}/installation")
                    issued = await self._api.post(f"/app/installations/{installation['id']}/access_tokens", data={})
                    self._tokens[repository] = issued["token"], time.monotonic() + _TOKEN_LIFE_S
            return self._tokens[repository][0]

    @contextmanager
    def _explained(self, method: str, repository: str, path: str) -> Iterator[None]:
        request = f"{method} {repository}{path}"
        try:
            yield
        except gidgethub.BadRequest as error:
            status = int(error.status_code)
            expired = status == 401 and self.is_app and bool(repository)
            if expired:
                self._tokens.pop(repository, None)
            if expired or self.limited_s:
                raise Unavailable(f"GitHub put off {request}: {error}") from None
            advice = {
                401: "; check the credentials",
                403: "; check the permissions",
                404: "; check the name and access",
            }
            raise Denied(f"GitHub refused {request}: {status} {error}{advice.get(status, '')}", status) from None
        except AveError:
            raise
        except (gidgethub.GitHubException, aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise Unavailable(f"GitHub did not answer {request}: {error or type(error).__name__}") from None


def _url(repository: str, path: str, query: dict[str, Any]) -> str:
    return f"/repos/{repository}{path}" + (f"?{urlencode(query)}" if query else "")


@asynccontextmanager
async def connected(
    api_url: str,
    credentials: Credentials,
    write_gap_s: float = 1.0,
    on_limit: Callable[[str], None] = log.warning,
    patient: bool = False,
) -> AsyncIterator[Client]:
    """A `patient` client, which must only read, also tries again a few times when GitHub fails."""
    address = urlsplit(api_url)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=_CONNECTIONS),
        timeout=aiohttp.ClientTimeout(sock_connect=_TIMEOUT_S, sock_read=_TIMEOUT_S),
        headers={"X-GitHub-Api-Version": API_VERSION},
        proxy=None if address.scheme == "http" or proxy_bypass(address.netloc) else getproxies().get("https"),
    ) as session:
        api = _PatientAPI(
            session,
            "AVE",
            oauth_token=credentials.token,
            app_id=credentials.app_id,
            private_key=credentials.key,
            cache=_Answers(),
            base_url=api_url,
        )
        api.on_limit, api.patient = on_limit, patient
        yield Client(api, credentials, write_gap_s)
