"""IDKMesh's documents in, and its adaptive-policy documents out. The engine knows only its own events."""

from ave_adapters.idkmesh.adapter import Adapter
from ave_adapters.idkmesh.kinds import topic_of
from streams.idkmesh import into_pool

__all__ = ["Adapter", "into_pool", "topic_of"]
