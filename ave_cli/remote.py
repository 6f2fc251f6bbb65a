"""Reaches the server that holds a data directory. The directory says where it listens, and has the owner's token."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

import msgspec

from ave_core.errors import AveError
from streams.identity.folder import AccessFolder

if TYPE_CHECKING:
    from http.client import HTTPConnection

_ADDRESS, _LOCK = "address.json", "address.lock"
_TIMEOUT_S = 120
_ANY_HOST = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "[::1]"}


class Address(msgspec.Struct):
    url: str
    certificate: str | None
    keeps_owner_token: bool
    """False where AVE_HTTP_TOKEN sets it."""

    @property
    def local_url(self) -> str:
        """A server that listens on every address is reached on loopback."""
        parts = urlsplit(self.url)
        return (
            f"{parts.scheme}://{_ANY_HOST[parts.hostname]}:{parts.port}/" if parts.hostname in _ANY_HOST else self.url
        )


def link(url: str, token: str | None) -> str:
    """A browser keeps what follows `#` to itself, so the token reaches no proxy's log."""
    return f"{url}#token={token}"


@contextmanager
def _locked(folder: AccessFolder, timeout_s: float) -> Iterator[bool]:
    """Says whether this process got the lock."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        try:
            held.enter_context(FileLock(folder.path / _LOCK, timeout=timeout_s, mode=0o600, thread_local=False))
            got_it = True
        except Timeout:
            got_it = False
        yield got_it


@contextmanager
def announced(folder: AccessFolder, address: Address) -> Iterator[None]:
    """The address counts only while its lock is held, so no token goes to whoever takes a dead server's port.

    Of several Kafka workers that share a data directory, the first announces itself.
    """
    # A command holds the lock for a moment, to see whether anyone does.
    with _locked(folder, 0.2) as is_first, ExitStack() as undo:
        if is_first:
            folder.write(folder.path / _ADDRESS, msgspec.json.encode(address))
            undo.callback((folder.path / _ADDRESS).unlink, missing_ok=True)
        yield


def address_in(folder: AccessFolder) -> Address | None:
    if not (folder.path / _ADDRESS).exists():
        return None
    with _locked(folder, 0) as is_free:
        if is_free:
            (folder.path / _ADDRESS).unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        return msgspec.json.decode((folder.path / _ADDRESS).read_bytes(), type=Address)
    return None


def running(data_dir: Path) -> "Server | None":
    folder = AccessFolder(data_dir)
    if (address := address_in(folder)) is None:
        return None
    token = folder.owner_token() if address.keeps_owner_token else os.environ.get("AVE_HTTP_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise AveError(f"the server on {data_dir} was started with AVE_HTTP_TOKEN; set it for this command too")
    return Server(address, token)


def required(data_dir: Path) -> "Server":
    if server := running(data_dir):
        return server
    raise AveError(f"no server is running on {data_dir}; start `ave serve`, or use `ave run`, which needs none")


class Server:
    """Each call raises `AveError` with the server's own words if it is refused."""

    def __init__(self, address: Address, token: str) -> None:
        self._address, self._token = address, token

    def post(self, events: Sequence[bytes | dict[str, Any]]) -> dict[str, Any]:
        """The receipt, once the events are durable. Its `refused` lists those that became dead letters."""
        body = msgspec.json.encode([msgspec.Raw(event) if isinstance(event, bytes) else event for event in events])
        return self._call("POST", "/v1/events", body)

    def get(self, path: str, **query: Any) -> dict[str, Any]:
        return self._call("GET", f"{path}?{urlencode(query)}", None)

    def _call(self, method: str, path: str, body: bytes | None) -> dict[str, Any]:
        from http.client import HTTPException

        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            with closing(self._connection()) as connection:
                connection.request(method, path, body, headers)
                response = connection.getresponse()
                answer = msgspec.json.decode(response.read(), type=dict[str, Any])
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            raise AveError(f"the server at {self._address.local_url} did not answer: {error}") from None
        if response.status >= 400 and "accepted" not in answer:
            raise AveError(answer["error"])
        return answer

    def _connection(self) -> "HTTPConnection":
        import ssl
        from http.client import HTTPConnection, HTTPSConnection

        place = urlsplit(self._address.local_url).netloc
        if self._address.certificate is None:
            return HTTPConnection(place, timeout=_TIMEOUT_S)
        # The server's own certificate is trusted, whatever public name it was issued for.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(self._address.certificate)
        return HTTPSConnection(place, timeout=_TIMEOUT_S, context=context)
