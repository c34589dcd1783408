from pathlib import Path

import pytest

from hgss_tune.ingest.tables.graph_reader import Roles, read_tables
from hgss_tune.ingest.tables.table import Dialect
from tests.ingest.samples import EDGES, NODES, PET_EDGES, PETS, csv
from tests.offline import cache, loopback_only, server  # noqa: F401


@pytest.fixture
def read(tmp_path):
    def read(nodes=NODES, edges=EDGES, dialect=None, **roles):
        paths = []
        for name, given_ in {"edges": edges, "nodes": nodes}.items():
            paths.append(given_ if isinstance(given_, Path) else tmp_path / f"{name}.txt")
            if not isinstance(given_, Path):
                paths[-1].write_text(given_ if isinstance(given_, str) else csv(given_), "utf-8")
        named = Roles(**{"id": "id", "label": "label"} | roles)
        return read_tables(*paths, named, directed=True, dialect=dialect)

    return read


@pytest.fixture
def read_pets(tmp_path):
    def read_pets(
        nodes=PETS, edges=PET_EDGES, suffix=".csv", features=None, directed=False, **roles
    ):
        paths = tmp_path / f"edges{suffix}", tmp_path / f"nodes{suffix}"
        for path, content in zip(paths, (edges, nodes), strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        named = Roles("user id", "label", **{"split": "part"} | roles)
        return read_tables(*paths, named, features, directed)

    return read_pets


@pytest.fixture
def read_plain(tmp_path):
    def read_plain(nodes, edges="source,target\n0,1\n", sep=",", decimal=None, **roles):
        nodes.to_csv(tmp_path / "n.csv", index=False, sep=sep)
        (tmp_path / "e.csv").write_text(edges)
        named, dialect = Roles(**{"id": "id", "label": "label"} | roles), Dialect(None, decimal)
        return read_tables(tmp_path / "e.csv", tmp_path / "n.csv", named, dialect=dialect)

    return read_plain
