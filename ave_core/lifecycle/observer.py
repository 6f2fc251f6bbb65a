"""Lets a reader hear of each decision, with its working, before the decision takes effect."""

from typing import Any, Protocol

from ave_core.decide.danger import Assessment
from ave_core.decide.decisions import Step
from ave_core.decide.routing import Pick
from ave_core.decide.situation import Situation
from ave_core.model.model import Model
from ave_core.records import Case, Unit


class Observer(Protocol):
    """It must change nothing that it is shown."""

    def routed(self, unit: Unit, pick: Pick, situation: Situation, model: Model) -> None: ...

    def assessed(self, case: Case, unit: Unit, assessment: Assessment, model: Model) -> None: ...

    def stepped(self, case: Case, step: Step, replacing: bool, situation: Situation, model: Model) -> None: ...


class Trace:
    """Collects the workings as plain data."""

    def __init__(self, workings: list[dict[str, Any]]) -> None:
        self.workings = workings

    def routed(self, unit: Unit, pick: Pick, situation: Situation, model: Model) -> None:
        self.workings.append(pick.working or {})

    def assessed(self, case: Case, unit: Unit, assessment: Assessment, model: Model) -> None:
        self.workings.append(assessment.working(case))

    def stepped(self, case: Case, step: Step, replacing: bool, situation: Situation, model: Model) -> None:
        self.workings.append(step.working or {})
