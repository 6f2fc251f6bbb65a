import pytest

pytest_plugins = ["tests.kafka.fixtures"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("kafka") or item.get_closest_marker("browser"):
            item.add_marker(pytest.mark.slow)
