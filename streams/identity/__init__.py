"""Who may post and read what. HTTP and Kafka apply the same rules, before the journal and after it.

The fold knows nothing of credentials, so replay needs none and revoking one changes no past decision.
"""

from streams.identity.roles import OPERATOR, ROLES, Caller, Role

__all__ = ["OPERATOR", "ROLES", "Caller", "Role"]
