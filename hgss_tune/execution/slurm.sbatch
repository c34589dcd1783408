#!/bin/bash
# Search and then summarize on a Ray cluster that spans the allocation (docs/cluster.md).
# Submit it with hgss-tune's environment active. Its arguments are those of `hgss-tune search`:
#
#   sbatch --gpus 8 --cpus-per-gpu 4 --mem-per-gpu 32G --time 4:00:00 \
#       launch/slurm.sbatch --dataset pokec
#
#SBATCH --job-name=hgss-tune
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
set -euo pipefail

fail() {
    echo "Error: $*" >&2
    exit 1
}

# `sbatch --export=…` drops the submitter's PATH, and would keep this job's variables from its steps.
export SLURM_EXPORT_ENV=ALL
has_package='import importlib.util as u, sys; sys.exit(not (u.find_spec("hgss_tune") and u.find_spec("ray")))'
python -c "$has_package" 2>/dev/null || export PATH=$SLURM_SUBMIT_DIR/.venv/bin:$PATH
python -c "$has_package" 2>/dev/null ||
    fail "python has no hgss-tune here. Activate its environment, and add PATH to any --export."

# Those of the search's flags that the doctor takes too.
folder_flags=() resource_flags=() arguments=("$@")
for ((i = 0; i < $#; i++)); do
    flag=("${arguments[i]}")
    [[ ${flag[0]} == *=* ]] || flag+=("${arguments[i + 1]:-}")
    case ${flag[0]%%=*} in
    --out | --data-dir) folder_flags+=("${flag[@]}") ;;
    --gpus | --gpus-per-trial | --cpus | --device) resource_flags+=("${flag[@]}") ;;
    esac
done
# The GPUs are checked later, on every node.
python -m hgss_tune doctor --device cpu "${folder_flags[@]}"

# Ray's socket paths may have 107 bytes at most, which rules out most scratch folders.
export RAY_TMPDIR=${RAY_TMPDIR:-/tmp}/hgss-$SLURM_JOB_ID
export RAY_USAGE_STATS_ENABLED=0
# Ray would start a worker for each core, whatever the trials need.
export RAY_enable_worker_prestart=0 RAY_prestart_worker_first_driver=0
# A token for this job alone. It travels in the environment, never on a command line.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token

# The system picks every port, so jobs that share a node cannot collide.
# One stays taken: Ray then starts no API server, which would query three clouds' metadata addresses.
coproc ports {
    python -c '
import socket, sys
taken = socket.create_server(("127.0.0.1", 0))
free = [own.getsockname()[1] for own in [socket.create_server(("", 0)) for _ in range(2)]]
print(*free, taken.getsockname()[1], flush=True)
sys.stdin.read()'
}
read -r port client_port taken_port <&"${ports[0]}"
address=$(hostname):$port
read -ra own_flags <<<"${HGSS_RAY_START_FLAGS:-}"

# What Slurm has given on each node. Nodes may differ, and a step would inherit the job's totals.
declare -A cores gpus
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
place=0
for counts in ${SLURM_JOB_CPUS_PER_NODE//,/ }; do # such as 16(x2),8
    [[ $counts =~ ^([0-9]+)(\(x([0-9]+))? ]]
    for ((i = 0; i < ${BASH_REMATCH[3]:-1}; i++)); do cores[${nodes[place++]}]=${BASH_REMATCH[1]}; done
done
gpu_count='gpu(:[^:,(]+)?:([0-9]+)(\(|,|$)(.*)'
while read -r line; do # such as Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:4(IDX:0-3)
    [[ $line =~ ^Nodes=([^ ]+).*\ GRES=(.*) ]] || continue
    alike=${BASH_REMATCH[1]} resources=${BASH_REMATCH[2]} count=0
    while [[ $resources =~ $gpu_count ]]; do
        count=$((count + BASH_REMATCH[2])) resources=${BASH_REMATCH[4]}
    done
    for node in $(scontrol show hostnames "$alike"); do gpus[$node]=$count; done
done < <(scontrol --details show job "$SLURM_JOB_ID")
unset SLURM_GPUS SLURM_GPUS_PER_NODE SLURM_GPUS_PER_TASK SLURM_CPUS_PER_GPU SLURM_TRES_PER_TASK
# A job that was submitted from another allocation has that one's settings too, and srun refuses both.
unset "${!SLURM_MEM_PER_@}" "${!SLURM_CPU_BIND@}"

steps=() leashes=() driver=
requeue=false

# A step that is killed leaves an error in the log. So it ends Ray itself, when it reads a line.
# shellcheck disable=SC2016
node_script='
: "${RAY_AUTH_TOKEN:?did not reach this node, so Ray is not started}" "${RAY_AUTH_MODE:?}"
said=$(mktemp)
trap "rm -f $said" EXIT
trap "kill \$ray; wait \$ray; exit 0" USR2
ray start "$@" >"$said" 2>&1 &
ray=$!
{ read -r _; kill -USR2 $$; } <&0 2>/dev/null &
wait $ray || { tail -n 30 "$said" >&2; exit 1; }'

# One step for each node, so that losing a node ends no other.
start_ray() {
    local node=$1 count=${gpus[$1]:-0} share=--gres=none leash
    local flags=(--block --num-cpus="${cores[$node]}" --min-worker-port=0 --max-worker-port=0
        --dashboard-agent-listen-port=0 --num-gpus="$count" "${own_flags[@]}" "${@:2}")
    ((count == 0)) || share=--gpus=$count # the one form that suits every kind of allocation
    ((count == 0 || count < ${cores[$node]})) ||
        echo "Warning: $node has ${cores[$node]} core(s) for Ray and $count GPU(s), so trials will" \
            "wait for a core. Submit with --cpus-per-gpu 4, or with --cpus-per-task." >&2
    exec {leash}> >(exec srun --export=ALL --overlap --nodes=1 --ntasks=1 --nodelist="$node" \
        --cpus-per-task="${cores[$node]}" "$share" bash -c "$node_script" ray "${flags[@]}")
    steps+=($!) leashes+=("$leash")
}

wait_for_nodes() {
    local deadline=$((SECONDS + ${HGSS_START_SECONDS:-300}))
    until timeout 60 python -c '
import ray, sys
ray.init(sys.argv[1], logging_level="ERROR")
sys.exit(sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[2]))' "$address" "$1" 2>/dev/null; do
        if ((SECONDS > deadline)) || ! kill -0 "${steps[@]}" 2>/dev/null; then
            fail "Ray did not come up on $1 node(s). Its own messages are above."
        fi
        sleep 2
    done
}

stop_driver() {
    if [[ -n $driver ]]; then kill -TERM "$driver" 2>/dev/null || true; else exit 143; fi
}

# The time limit is near. On this signal, the driver gives the trainings time for their checkpoints.
warn_driver() {
    [[ -n $driver ]] || fail "The job's time was up before the search began. Raise --time."
    requeue=true
    kill -USR1 "$driver" 2>/dev/null || true
}

# Our own steps only: `ray stop` would also end other jobs' Ray on a shared node.
finish() {
    trap '' USR1 TERM PIPE
    for ((i = ${#steps[@]} - 1; i >= 0; i--)); do # the head last, or the others would complain
        { echo >&"${leashes[i]}"; } 2>/dev/null || true
        timeout 30 tail --pid="${steps[i]}" --sleep-interval=0.2 -f /dev/null ||
            kill "${steps[i]}" || true
    done
    timeout 20 srun --export=ALL --overlap --nodes="${#nodes[@]}" --ntasks="${#nodes[@]}" \
        --gres=none --cpus-per-task=1 rm -rf -- "$RAY_TMPDIR" || true
    if $requeue; then
        echo "The time limit is near: requeueing job $SLURM_JOB_ID, which will resume." >&2
        scontrol requeue "$SLURM_JOB_ID"
    fi
}

trap finish EXIT
trap warn_driver USR1
trap stop_driver TERM

start_ray "$SLURMD_NODENAME" --head --port="$port" --ray-client-server-port="$client_port" \
    --include-dashboard=false --dashboard-host=127.0.0.1 --dashboard-port="$taken_port"
wait_for_nodes 1
for node in "${nodes[@]}"; do
    [[ $node == "$SLURMD_NODENAME" ]] || start_ray "$node" --address="$address"
done
wait_for_nodes "$SLURM_JOB_NUM_NODES"
python -m hgss_tune doctor --address "$address" "${folder_flags[@]}" "${resource_flags[@]}"

# In the background, because bash runs no trap while it waits for a foreground command.
python -m hgss_tune search "$@" --address "$address" --summarize &
driver=$!
while kill -0 "$driver" 2>/dev/null; do wait "$driver" || true; done
wait "$driver"
requeue=false
