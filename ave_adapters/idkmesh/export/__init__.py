"""AVE's decisions as IDKMesh adaptive-policy documents, for a shadow run beside its deterministic router."""

from ave_adapters.idkmesh.export.decisions import read_decisions
from ave_adapters.idkmesh.export.shadow_run import ShadowRun

__all__ = ["ShadowRun", "read_decisions"]
