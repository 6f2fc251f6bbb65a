"""The failure that a worker outlasts."""

from ave_core.errors import AveError


class Unavailable(AveError):
    """Kafka did not answer, or refused for now. A worker tries again; a command gives up."""
