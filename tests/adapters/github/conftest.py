import pytest

from tests.adapters.github.rig import rigged


@pytest.fixture
async def rig(tmp_path):
    """A test that fails shows the advice that was given."""
    async with rigged(tmp_path) as running:
        yield running
        for output in running.outputs("VerificationPlan", "Recommendation"):
            print(
                "advice:",
                output["candidate_id"][:16],
                output.get("action") or output["verifier_ids"],
                output["reasons"],
            )
