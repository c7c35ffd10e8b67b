"""What all workloads of one comparison share: the build, the peers, the rounds and the notes."""

from __future__ import annotations

import argparse
import json
import os
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from .report import Row
from .running import Entrant, Environment, Failure, last_line, run, standings

BENCH_FOLDER = Path(__file__).resolve().parent.parent
PEER_FOLDER = BENCH_FOLDER / "peers"
PEERS = ["openmp", "torch", "torch-compile", "jax", "dask", "numpy"]


class Session:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.dim0 = str(options.build / "tools" / "dim0")
        self.notes: list[str] = []
        self.peer_flags = ["--gpu"] if options.gpu else []

    def devices(self, environment: Environment | None = None) -> Any:
        return json.loads(run([self.dim0, "devices", "--json"], environment).output)["devices"]

    def timing(self, rows: int | None) -> list[str]:
        return ["--seconds", str(self.options.seconds), *(["--rows", str(rows)] if rows else [])]

    def bench(self, workload: str, rows: int | None) -> list[str]:
        return [str(self.options.build / "bench" / "bench"), workload, *self.timing(rows)]

    def race(self, ours: Entrant, others: list[Entrant]) -> Iterator[Row]:
        order = [ours, *others]
        for _ in range(self.options.rounds):
            for entrant in order:
                entrant.measure()
            order.reverse()
        return standings(ours, others)

    def build_native_peer(self) -> tuple[str, str]:
        """The program's path and the compiler's version."""
        compiler, program = shlex.split(os.environ.get("CC", "cc")), str(self.scratch / "native")
        flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp"]
        flags += ["-mno-avx512f"] if self.options.avx2 else []
        sources = [str(PEER_FOLDER / "native.c"), str(BENCH_FOLDER / "measure.c")]
        run([*compiler, *flags, *sources, "-o", program, "-lm"])
        return program, run([*compiler, "--version"]).output.splitlines()[0]

    def interpreter(self, module: str) -> str:
        return str(self.options.numpy_python if module == "numpy" else self.options.python)

    def module_version(self, module: str) -> str:
        code = f"import numpy, {module}; print({module}.__version__)"
        return run([self.interpreter(module), "-c", code]).output.strip()

    @cached_property
    def peers(self) -> dict[str, str]:
        """The program or interpreter of each peer that is installed."""
        found, present = {}, []
        for peer in self.options.peers:
            try:
                if peer == "openmp":
                    found[peer], version = self.build_native_peer()
                else:
                    version = self.module_version(peer.split("-")[0])
                    found[peer] = self.interpreter(peer)
                present.append(f"{peer} {version}")
            except Failure as failure:
                self.notes.append(f"Absent: {peer} ({last_line(failure)}).")
        if present:
            self.notes.append(f"Peers: {'; '.join(present)}.")
        return found
