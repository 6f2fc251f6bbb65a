import pytest

from tests import journals
from tests.web.servers import WITH_TOKENS, served


@pytest.fixture
def server(tmp_path):
    with served(tmp_path) as caller:
        yield caller


@pytest.fixture
def locked(tmp_path):
    with served(tmp_path, WITH_TOKENS) as caller:
        yield caller


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """A server over 3,000 inputs, which tests only read. `outputs` is all that they caused."""
    folder = tmp_path_factory.mktemp("busy")
    outputs = journals.store(folder, journals.log(3000), checkpoint_inputs=500)
    with served(folder) as caller:
        caller.outputs = outputs
        yield caller
