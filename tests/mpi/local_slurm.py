"""A Slurm of two nodes on this machine, for the tests.

It needs root, and runs in a network namespace of its own, where only loopback exists.
"""

import os
import shutil
import subprocess
import sys
import time

PROGRAMS = ["munged", "mungekey", "slurmctld", "slurmd", "sbatch", "unshare", "ip"]
NODES = {"n1": 6818, "n2": 6819}
PATIENCE_SECONDS = 600

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
TmpFS={folder}/spool/%n
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SchedulerParameters=sched_interval=1,bf_interval=1
PartitionName=p Nodes=ALL Default=YES
"""
NODE = "NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port} CPUs=2\n"


def obstacle():
    """Why it cannot run here, or None."""
    missing = [program for program in PROGRAMS if not shutil.which(program)]
    if missing:
        return f"{missing[0]} is missing (Debian: slurmctld slurmd slurm-client munge iproute2)"
    if subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode != 0:
        return "it needs root, for a network namespace"
    return None


def enter_namespace():
    """Starts this program again in one, unless it is there."""
    if "IN_OWN_NETWORK" not in os.environ:
        words = ["unshare", "-n", sys.executable, "-B", *sys.argv]
        os.execvpe("unshare", words, {**os.environ, "IN_OWN_NETWORK": "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # With 127.0.0.1 alone, getaddrinfo takes the machine to have no IPv4.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)


def wait_for(condition, what):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > give_up:
            raise TimeoutError(what)
        time.sleep(0.2)


def ask(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, **options).stdout.strip()


class LocalSlurm:
    """As a context, it sets SLURM_CONF. `folder` needs a short path, for sockets."""

    def __init__(self, folder):
        self.folder = folder
        self.daemons = []

    def start(self, *words):
        with open(self.folder / "daemons.log", "a") as log:
            self.daemons.append(subprocess.Popen(words, stdout=log, stderr=log))

    def __enter__(self):
        folder = self.folder
        folder.chmod(0o755)
        for name in ["state", *(f"spool/{node}" for node in NODES)]:
            (folder / name).mkdir(parents=True)
        nodes = "".join(NODE.format(name=name, port=port) for name, port in NODES.items())
        (folder / "slurm.conf").write_text(nodes + CONFIGURATION.format(folder=folder))
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        subprocess.run(["mungekey", "-c", "-k", folder / "munge.key"], check=True)
        files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        try:
            self.start("munged", "-F", *(f"--{k}={folder}/munge.{v}" for k, v in files.items()))
            wait_for((folder / "munge.sock").exists, "munged did not start")
            self.start("slurmctld", "-D", "-c")
            for node in NODES:
                self.start("slurmd", "-D", "-N", node)
            wait_for(lambda: ask("sinfo", "-h", "-o", "%t") == "idle", "the nodes did not come up")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        ask("scancel", "--partition=p")
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()

    @staticmethod
    def job(number):
        """What scontrol says of it."""
        words = ask("scontrol", "--oneliner", "show", "job", number).split()
        return dict(word.split("=", 1) for word in words if "=" in word)
