"""Bearer tokens for SASL/OAUTHBEARER, from an OIDC provider or from Amazon MSK's signer.

librdkafka's clients and Faust's draw on the same source, so they log in alike and fail with the same message.
"""

import base64
import http.client
import logging
import threading
import time
import urllib.error
import urllib.request
from functools import cache
from typing import Annotated, NamedTuple
from urllib.parse import quote_plus, urlencode

import msgspec

from ave_core.errors import AveError
from streams import tls
from streams.kafka.errors import Unavailable
from streams.settings import MSK_IAM, Settings, reveal

log = logging.getLogger(__name__)

_UNSTATED_LIFE_S = 300
_RETRY_S = 5
_ANSWER_BYTES = 1024 * 1024
_REFUSED = (400, 401, 403)


class Token(NamedTuple):
    value: str
    expires_s: float


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(min_length=1)]
    expires_in: Annotated[float, msgspec.Meta(gt=0)] = _UNSTATED_LIFE_S


class _Refusal(msgspec.Struct):
    error: Annotated[str, msgspec.Meta(pattern=r"^[a-z_]{1,40}$")]
    """A code such as `invalid_client`. The provider's other words are not shown, since they may echo the secret."""


class Tokens:
    """Keeps a token for the first half of its life. Any number of threads may share one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._token: Token | None = None
        self._renew_s = 0.0

    def current(self) -> Token:
        """While the provider is away, the last token serves until it expires."""
        with self._lock:
            now_s = time.time()
            if self._token is None or now_s >= self._renew_s:
                try:
                    self._token = self._new()
                    self._renew_s = (now_s + self._token.expires_s) / 2
                except AveError as error:
                    if self._token is None or now_s >= self._token.expires_s:
                        raise
                    log.warning("%s; the last token serves meanwhile", error)
                    self._renew_s = min(now_s + _RETRY_S, self._token.expires_s)
            return self._token

    def for_librdkafka(self, _: str) -> tuple[str, float, str, dict[str, str]]:
        """The `oauth_cb` of a client that was made after `current` succeeded. It runs where nobody could catch."""
        try:
            token = self.current()
        except AveError as error:
            log.error("%s", error)
            assert self._token is not None
            token = Token(self._token.value, time.time() + _RETRY_S)
        return token.value, token.expires_s, self._settings.oauth_client_id or "ave", self._settings.oauth_pairs

    def _new(self) -> Token:
        return _signed_by_aws(self._settings) if self._settings.mechanism == MSK_IAM else _granted(self._settings)


@cache
def tokens(settings: Settings) -> Tokens:
    return Tokens(settings)


def _signed_by_aws(settings: Settings) -> Token:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise AveError(f"{MSK_IAM} needs the msk extra: in AVE's folder, run pip install '.[msk]'") from None
    try:
        value, expires_ms = MSKAuthTokenProvider.generate_auth_token(settings.aws_region)
    except Exception as error:  # The signer lets through whatever botocore raises.
        raise Unavailable(f"cannot sign in to Amazon MSK with the AWS credentials at hand: {error}") from None
    return Token(value, expires_ms / 1000)


def _granted(settings: Settings) -> Token:
    """OAuth's client credentials grant (RFC 6749, section 4.4)."""
    provider, asked_s = f"the token endpoint {settings.oauth_token_url}", time.time()
    try:
        with _opener(settings).open(_request(settings), timeout=settings.timeout_s) as answer:
            grant = msgspec.json.decode(answer.read(_ANSWER_BYTES), type=_Grant, strict=False)
    except urllib.error.HTTPError as error:
        with error:
            if error.code in _REFUSED:
                raise AveError(f"{provider} refused the login: {_reason(error)}") from None
            raise Unavailable(f"{provider} answered with HTTP status {error.code}") from None
    except (OSError, http.client.HTTPException) as error:
        raise Unavailable(f"cannot reach {provider}: {getattr(error, 'reason', error)}") from None
    except msgspec.DecodeError:
        raise Unavailable(f"{provider} answered without an access token") from None
    return Token(grant.access_token, asked_s + grant.expires_in)


def _request(settings: Settings) -> urllib.request.Request:
    login = f"{quote_plus(settings.oauth_client_id or '')}:{quote_plus(reveal(settings.oauth_client_secret) or '')}"
    form = {"grant_type": "client_credentials", "scope": settings.oauth_scope, "audience": settings.oauth_audience}
    return urllib.request.Request(
        settings.oauth_token_url or "",
        urlencode({name: value for name, value in form.items() if value}).encode(),
        {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}", "Accept": "application/json"},
    )


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        """The secret goes to the address in the settings, and to no other."""


def _opener(settings: Settings) -> urllib.request.OpenerDirector:
    if (settings.oauth_token_url or "").startswith("http:"):
        # Plain HTTP is allowed on loopback alone, so it must not leave through a proxy.
        return urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({}))
    return urllib.request.build_opener(
        _NoRedirects, urllib.request.HTTPSHandler(context=tls.context(settings.oauth_ca))
    )


def _reason(error: urllib.error.HTTPError) -> str:
    try:
        return msgspec.json.decode(error.read(_ANSWER_BYTES), type=_Refusal).error
    except (msgspec.DecodeError, OSError):
        return f"HTTP status {error.code}"
