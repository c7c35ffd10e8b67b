"""The machine: what it is, and how to hold every program on it to AVX2."""

from __future__ import annotations

import os
import platform
from pathlib import Path
from typing import Any

AVX2_ENVIRONMENT = {
    # The first chooses PoCL's built-in functions, and the second the target of its compiler.
    "POCL_KERNELLIB_NAME": "avx2",
    "POCL_LLVM_CPU_NAME": "haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_max_isa=AVX2".strip(),
}


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def processor_fact(name: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def has_feature(feature: str) -> bool:
    return feature in processor_fact("flags").split()


def hardware(devices: Any) -> str:
    listed = "; ".join(f"{d['name']} ({d['platform']} {d['driver']})" for d in devices)
    chosen = f" DIM0_DEVICES={os.environ['DIM0_DEVICES']}." if "DIM0_DEVICES" in os.environ else ""
    processor = processor_fact("model name") or platform.machine()
    return f"Hardware: {processor}, {core_count()} cores. OpenCL: {listed}.{chosen}"


def avx2_note() -> str:
    settings = " ".join(f"{name}={value}" for name, value in AVX2_ENVIRONMENT.items())
    note = f"Rows marked AVX2 hold PoCL and the peers to it, by `{settings}`."
    return note if has_feature("avx512f") else f"{note} This processor has nothing wider."
