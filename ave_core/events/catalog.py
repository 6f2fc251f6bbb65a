"""Every event type, by the name in its `type` field."""

from ave_core.events.base import Input, Output
from ave_core.events.cohorts import events as cohorts
from ave_core.events.control import GateAudit, HumanDecision, PolicyUpdate, Probe, Tick, Verifier, Worker
from ave_core.events.outputs import DeadLetter, EvidenceStateDelta, Recommendation, RouteDecision, VerificationPlan
from ave_core.events.work import AttemptEnded, Cancel, Candidate, Outcome, VerificationResult, WorkUnit

_CONTROL = (PolicyUpdate, Worker, Verifier, GateAudit, Probe, Tick, HumanDecision)
_WORK = (WorkUnit, Cancel, Candidate, AttemptEnded, VerificationResult, Outcome)
_ADVICE = (RouteDecision, VerificationPlan, Recommendation, EvidenceStateDelta, DeadLetter)

INPUTS: dict[str, type[Input]] = {model.__name__: model for model in (*_CONTROL, *_WORK, *cohorts.INPUTS)}
OUTPUTS: dict[str, type[Output]] = {model.__name__: model for model in (*_ADVICE, *cohorts.OUTPUTS)}
