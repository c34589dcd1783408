import pytest

from tests.analysis.made_up import ample_graph, small_graph


@pytest.fixture(scope="session")
def graph(tmp_path_factory, data_dir):
    """100 nodes and ten splits of 50, 30 and 20."""
    return small_graph(tmp_path_factory.mktemp("graph"))


@pytest.fixture(scope="session")
def ample(tmp_path_factory, data_dir):
    """5,000 nodes and ten splits, which share their 4,000 test nodes."""
    return ample_graph(tmp_path_factory.mktemp("ample"))
