"""A real Slurm with several nodes and fake GPUs on one machine. It needs root and isolation."""

import os
import socket
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.commands import ROOT
from benchmarks.local_cluster import (
    NEEDS_ISOLATION,
    free_port,
    kill_tree,
    loopback_only,
    quiet_environment,
)

SCRIPT = ROOT / "launch" / "slurm.sbatch"

_CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
SlurmUser=root
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
GresTypes=gpu
"""


@contextmanager
def local_slurm(gpus: Sequence[int], cores: int = 8) -> Iterator[dict[str, str]]:
    """With a node for each count of GPUs. Gives the environment of one of its users."""
    if not loopback_only():
        raise RuntimeError(f"A local Slurm {NEEDS_ISOLATION}.")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        # Slurm's resolver takes a machine with 127.0.0.1 alone for one without IPv4.
        subprocess.run(["ip", "address", "add", "127.0.0.2/32", "dev", "lo"], check=True)
        stack.callback(subprocess.run, ["ip", "address", "delete", "127.0.0.2/32", "dev", "lo"])
        nodes = {f"n{place}": count for place, count in enumerate(gpus, start=1)}
        _configure(home, nodes, cores)
        env = quiet_environment(home) | {"SLURM_CONF": str(home / "slurm.conf")}
        del env["RAY_AUTH_TOKEN"], env["RAY_AUTH_MODE"]
        for daemon in [["slurmctld", "-D"], *(["slurmd", "-D", "-N", node] for node in nodes)]:
            process = subprocess.Popen(daemon, env=env, cwd=home, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(kill_tree, process.pid)
        yield env


def _configure(home: Path, nodes: dict[str, int], cores: int) -> None:
    (home / "state").mkdir()
    host = socket.gethostname().partition(".")[0]
    text, devices = _CONFIGURATION.format(host=host, port=free_port(), home=home), ""
    for node, count in nodes.items():
        text += f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} "
        text += f"CPUs={cores} RealMemory=100000 Gres=gpu:fake:{count}\n"
        for index in range(count):
            os.mknod(home / f"{node}gpu{index}", stat.S_IFCHR, os.makedev(1, 3))  # as /dev/null
            devices += f"NodeName={node} Name=gpu Type=fake File={home}/{node}gpu{index}\n"
    (home / "slurm.conf").write_text(f"{text}PartitionName=all Nodes=ALL Default=YES\n")
    (home / "gres.conf").write_text(devices)
