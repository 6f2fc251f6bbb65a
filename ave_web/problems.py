"""Refusals, which every route answers in one shape."""

from collections.abc import Mapping
from typing import Any

import msgspec
from aiohttp import web


def json_response(data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.Response(body=msgspec.json.encode(data), status=status, headers=headers, content_type="application/json")


class Problem(Exception):
    """`field` is the query parameter, header or event field at fault. `details` join the answer."""

    def __init__(self, status: int, field: str | None, cause: str, **details: Any) -> None:
        super().__init__((f"{field}: {cause}" if field else cause).encode(errors="backslashreplace").decode())
        self.status, self.field, self.details = status, field, details

    def response(self) -> web.Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(self.status)
        field = self.field and self.field.encode(errors="backslashreplace").decode()
        return json_response({"error": str(self), "field": field, **self.details}, self.status, headers)
