"""The query parameters of each route. They check requests, and they are the OpenAPI description's source."""

from typing import Annotated, Literal, TypeVar

from aiohttp import web
from pydantic import AfterValidator, Field, ValidationError

from ave_core.events.base import DEFAULT_POOL, Amount, Model, Name
from ave_core.events.catalog import OUTPUTS
from ave_core.events.parsing import describe
from ave_web.problems import Problem
from ave_web.views.decisions import Kind
from replay.report.periods import FORMS

Offset = Annotated[int, Field(ge=0, lt=2**63)]


def _output_types(text: str) -> str:
    for name in text.split(","):
        if name not in OUTPUTS:
            raise ValueError(f"{name[:80]!r} is not one of {', '.join(OUTPUTS)}")
    return text


class Nothing(Model):
    pass


class OfPool(Model):
    pool: Name = DEFAULT_POOL


class OutputsQuery(OfPool):
    start: Offset | Literal["end"] = Field(0, alias="from", description="The first offset, or `end` for new outputs.")
    type: Annotated[str, AfterValidator(_output_types)] | None = Field(
        None, description="Output types, separated by commas. By default, all that the token may read."
    )
    limit: int = Field(1_000, ge=1, le=10_000, description="A page ends after the input that reaches it.")
    wait_s: float = Field(0, ge=0, le=60, description="How long to wait for a first output.")


class StateQuery(OfPool):
    offset: Offset | None = Field(None, description="The evidence as it stood before this input. By default, now.")


class ExplainQuery(Model):
    id: Name = Field(description="A work unit's or a candidate's.")
    pool: Name | None = Field(None, description="Needed only where several pools have the id.")


class InboxQuery(OfPool):
    limit: int | None = Field(None, ge=1, le=2**31, description="The most entries of each kind. By default, all.")


class PeriodQuery(OfPool):
    since: Name | None = Field(None, description=f"The period's start: {FORMS}.")
    until: Name | None = Field(None, description="The period stops before this. By default it runs to now.")


class ReportQuery(PeriodQuery):
    person_cost: Amount | None = Field(None, description="Of a decision or an audit. By default, a human verifier's.")
    format: Literal["json", "html"] = Field("json", description="`html` is one file that needs nothing else.")


class SeriesQuery(PeriodQuery):
    latest: bool = Field(False, description="End with a point for the period's last moment.")
    span_s: float | None = Field(None, gt=0, description="How far back from the latest window. By default, all.")
    points: int = Field(300, ge=3, le=2_000, description="The most points; windows are merged to fit.")


class DecisionsQuery(OfPool):
    kind: Kind = Field("all", description="`defect` lists the audits and incidents that found one.")
    q: str = Field("", max_length=1_000, description="Words that must all occur in the ids, reasons or `meta`.")
    start: Offset = Field(0, alias="from", description="The oldest offset to search.")
    before: Offset | None = Field(None, description="Search below this offset: the last answer's `next`.")
    limit: int = Field(50, ge=1, le=500)


Query = TypeVar("Query", bound=Model)


def parse(model: type[Query], request: web.Request) -> Query:
    given = request.query
    for name in given:
        if name != "type" and len(given.getall(name)) > 1:
            raise Problem(400, name[:80], "is given more than once")
    try:
        return model.model_validate({name: ",".join(given.getall(name)) for name in given})
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0])[:80] if first["loc"] else "query"
        cause = "should be an offset from 0, or end" if len(first["loc"]) > 1 else describe(error)
        raise Problem(
            400, field, cause.removeprefix(f"{field}: ").replace("unknown field", "unknown parameter")
        ) from None
