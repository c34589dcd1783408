import pytest


@pytest.fixture(autouse=True)
def searches_only_make_models(no_memory_estimate):
    pass
