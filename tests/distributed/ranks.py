"""Helpers that start an MPI job. TFC_TEST_MPIRUN may name another launcher."""

import os
import shlex
import subprocess
from pathlib import Path

from conftest import DEVICE

OPEN_MPI = "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none"
LAUNCHER = shlex.split(os.environ.get("TFC_TEST_MPIRUN", OPEN_MPI))
# NCCL lets ranks share a GPU only if it takes them for different machines.
AS_OWN_HOST = ["sh", "-c", 'NCCL_HOSTID=$$ NCCL_SOCKET_IFNAME=lo exec "$@"', "sh"]


def command(ranks, *words):
    return [*LAUNCHER, "-n", str(ranks), *AS_OWN_HOST, *map(str, words)]


def launch(ranks, *words):
    return subprocess.run(command(ranks, *words), capture_output=True, text=True, timeout=600)


def printed_by(ranks, *words):
    """The lines of a job that must succeed."""
    done = launch(ranks, *words)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def script(tfc, code, device=DEVICE):
    """Saves the code as job.tfc, after a line that defines `rank` and `size`. Returns the command that runs it."""
    Path("job.tfc").write_text("rank, size = distributed.rank(), distributed.size()\n" + code)
    return [tfc.path, "run", "job.tfc", "--device", device]
