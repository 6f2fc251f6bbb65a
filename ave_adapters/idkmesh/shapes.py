"""What IDKMesh's documents are built from."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ave_core import limits
from ave_core.events.base import Name

_T = TypeVar("_T")

Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
Slug = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9._/-]{2,127}$")]
Ordinal = Annotated[int, Field(ge=1, lt=2**31)]
Few = Annotated[list[_T], Field(max_length=limits.LIST_ITEMS)]
Some = Annotated[list[_T], Field(min_length=1, max_length=limits.LIST_ITEMS)]
RiskClass = Literal["low", "medium", "high", "critical"]
Tier = Literal["T0", "T1", "T2", "T3", "T4"]
Unread = dict[str, Any]
"""A part that AVE does not act on. The digest still covers it."""


class Closed(BaseModel):
    """An unknown key is invalid, so that a misspelt rule is never dropped."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


class Open(Closed):
    """An object of which AVE reads only some keys, all of them required or harmless to miss."""

    model_config = ConfigDict(extra="ignore")


class Named(Open):
    id: Name


class Actor(Named):
    type: Literal["human", "agent", "system", "hybrid"]
