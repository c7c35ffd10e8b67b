"""The product of matrices, beside NumPy's BLAS and PyTorch's."""

from __future__ import annotations

import json
from collections.abc import Iterator

from .machine import has_feature
from .report import Row
from .running import Entrant, Environment, run
from .session import PEER_FOLDER, Session


def native_cores(session: Session) -> list[str]:
    """OpenBLAS's names of its kernels for the widest vectors here; none, if any may be right."""
    if has_feature("avx512f") and not session.options.avx2:
        return ["SkylakeX", "Cooperlake", "SapphireRapids"]
    return ["Haswell", "Zen"] if has_feature("avx2") else []


def numpy_entrant(session: Session, words: list[str]) -> Entrant:
    """OpenBLAS takes old, slow kernels on a processor that it does not know, unless told."""
    python = ["env", "-u", "OPENBLAS_L2_SIZE", session.peers["numpy"]]
    probe = [*python, str(PEER_FOLDER / "numpy_blas.py")]
    environment: Environment = {}
    blas, native = json.loads(run(probe).output), native_cores(session)
    if blas["name"] == "OpenBLAS" and native and blas["core"] not in native:
        environment["OPENBLAS_CORETYPE"] = native[0]
        blas = json.loads(run(probe, environment).output)
    if blas["name"] != "OpenBLAS":
        note = f"NumPy's BLAS is {blas['name']}; for OpenBLAS, give PyPI's NumPy by --numpy-python."
    else:
        note = f"NumPy's BLAS is OpenBLAS {blas['version']}, on its {blas['core']} kernels"
        note += (
            ", which are not this processor's." if native and blas["core"] not in native else "."
        )
    session.notes.append(note)
    return Entrant(f"numpy ({blas['name']})", [*python, *words], environment, is_peer=True)


def sgemm(session: Session, workload: str) -> Iterator[Row]:
    script = [str(PEER_FOLDER / "workloads.py"), workload]
    words = [*session.timing(session.options.rows), *session.peer_flags]
    others = []
    if "numpy" in session.peers:
        others.append(numpy_entrant(session, [*script, "numpy", *words]))
    if "torch" in session.peers:
        command = [session.peers["torch"], *script, "torch", *words]
        others.append(Entrant("torch", command, is_peer=True))
    return session.race(Entrant(workload, session.bench(workload, session.options.rows)), others)
