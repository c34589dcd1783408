#!/bin/bash
# Search and then summarize as a Ray job, on KubeRay or a cloud cluster (docs/cluster.md).
# RAY_API_SERVER_ADDRESS names the head's dashboard. The arguments are those of `hgss-tune search`:
#
#   RAY_API_SERVER_ADDRESS=http://127.0.0.1:8265 launch/ray_job.sh \
#       --dataset pokec --out /mnt/shared/runs/pokec --data-dir /mnt/shared/cache
#
# The job gets this checkout's code. Its dependencies must be installed on every node.
set -euo pipefail
cd "$(dirname "$0")/.."

excluded='["/runs", "/tests", "/docs", "/benchmarks"]'
exec ray job submit --working-dir . --runtime-env-json "{\"excludes\": $excluded}" \
    -- python launch/tune.py "$@" --summarize
