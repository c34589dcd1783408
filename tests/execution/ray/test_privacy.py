"""A local run is private by its own doing: it starts here with every outside guard removed."""

import ipaddress
import json
import os
import sys
from pathlib import Path

import pytest

from tests.commands import execute

pytestmark = pytest.mark.ray

SPY = Path(__file__).parents[2] / "fixtures" / "ray_spy.py"


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    unguarded = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
    env = unguarded | {"HOME": str(tmp_path_factory.mktemp("home")), "RAY_ADDRESS": "127.0.0.1:1"}
    return json.loads(execute([sys.executable, SPY], env=env).stdout)


def test_a_worker_maps_a_graph_read_only_instead_of_copying_it(seen):
    assert seen["shared"]


def test_a_local_ray_listens_on_loopback_and_asks_nothing_outside(seen):
    assert seen["told"] == {"address": "local", "include_dashboard": False, "usage_stats": False}
    assert len(seen["listeners"]) >= 4
    for listener in map(ipaddress.ip_address, seen["listeners"]):
        assert (getattr(listener, "ipv4_mapped", None) or listener).is_loopback


def test_the_server_that_asks_cloud_metadata_addresses_never_starts(seen):
    assert {"gcs_server", "raylet"} <= set(seen["started"])  # so the spy sees what Ray starts
    assert any("gcs_server" in command for command in seen["commands"])
    assert not any("dashboard.py" in command for command in seen["commands"])


def test_rays_files_go_in_the_folder_that_is_removed_afterwards(seen):
    assert seen["in_scratch"]
