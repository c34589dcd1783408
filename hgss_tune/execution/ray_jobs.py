"""Running as the entry point of `ray job submit`."""

import json
import os
from pathlib import Path
from typing import Any

from hgss_tune.errors import InputError

_JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def cluster_address() -> str | None:
    """Of the cluster that runs this job. Without it, a private Ray would start on its head."""
    return os.environ.get("RAY_ADDRESS", "auto") if _JOB_CONFIG in os.environ else None


def runtime_environment() -> dict[str, Any]:
    return json.loads(os.environ.get(_JOB_CONFIG, "{}")).get("runtime_env") or {}


def refuse_fleeting(run_folder: Path) -> None:
    if _JOB_CONFIG in os.environ and "runtime_resources" in run_folder.absolute().parts:
        raise InputError(
            f"{run_folder} is in this Ray job's working directory, which Ray deletes when the job "
            "ends. Give --out an absolute path on a disk that outlives the head node."
        )
