"""The secret with which GitHub signs its deliveries."""

from collections.abc import Mapping

from ave_core.errors import AveError

SECRET = "AVE_GITHUB_WEBHOOK_SECRET"


def secret_in(environment: Mapping[str, str]) -> str | None:
    if SECRET not in environment:
        return None
    # An empty value is usually a secret that failed to load, and anyone could sign with it.
    if not environment[SECRET].strip():
        raise AveError(f"{SECRET} is empty; set it to the webhook's secret")
    return environment[SECRET].strip()
