"""Runs programs on several ranks under Open MPI's launcher."""

import os
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "programs"))

from support import DIM0, ProgramTest, main, skip_all

MPIEXEC = os.environ.get("MPIEXEC", "")
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    # Shared memory alone, which also spares the search for network cards.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
# The devices of each rank. The last of the three is too light to get a row.
WORLDS = [["0"], ["0,0", "0"], ["0", "0,0,0", "0=0.0001"]]


class RankTest(ProgramTest):
    environment = OPEN_MPI

    def launcher(self, ranks, words):
        """A rank is its devices, or else its variables, among which "cwd" is its folder."""
        command = [MPIEXEC, "--quiet", "--oversubscribe", "--bind-to", "none"]
        for rank in ranks:
            variables = {"DIM0_DEVICES": rank} if isinstance(rank, str) else dict(rank)
            folder = self.folder / variables.pop("cwd", ".")
            settings = [f"{name}={value}" for name, value in variables.items()]
            command += ["-n", "1", "-wdir", folder, "env", *settings, *words, ":"]
        return command[:-1]

    def on_ranks(self, ranks, *words, status=0, **options):
        """Returns stdout and stderr."""
        out, err = self.finish(self.start(*self.launcher(ranks, words), **options), status)
        return out.decode(), err

    def assert_world(self, ranks, err):
        """Another MPI's launcher would start separate worlds of one rank."""
        listed = re.findall(r"^rank (\d+): .*device \d", err, re.MULTILINE)
        expected = [str(rank) for rank, own in enumerate(ranks) for _ in own.split(",")]
        self.assertEqual(listed, expected if len(ranks) > 1 else [], err)

    def fail_on_all(self, ranks, *words, naming):
        """Every rank ends with status 1, and one message holds each string of `naming`."""
        noting = ["sh", "-c", '"$@"; echo "status $?" >&2', "-", *words]
        out, err = self.on_ranks(ranks, *noting)
        self.assertEqual(
            (out, re.findall(r"^status (\d+)", err, re.MULTILINE)), ("", ["1"] * len(ranks)), err
        )
        self.assertEqual(err.count(naming[0]), 1, err)
        for cause in naming:
            self.assertIn(cause, err)


def ranks_main(program=DIM0):
    if not MPIEXEC:
        skip_all("configure found no MPI, or no launcher")
    if not program.exists():
        skip_all(f"configure left out what {program.name} needs")
    main(needs_io=False)
