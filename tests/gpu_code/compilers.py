"""Compiles OpenCL C for real GPUs, built-in functions included, and reads what each kernel uses."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple, Optional, Union

# Debian 12 has AMD's built-in functions as bitcode of LLVM 15, which clang 14 cannot read.
CLANG = os.environ.get("GPU_CLANG", "clang-15")
LIBCLC = os.environ.get("LIBCLC", "/usr/lib/clc/nvptx64--nvidiacl.bc")
PTXAS = shutil.which(os.environ.get("PTXAS", "ptxas")) or shutil.which(
    os.environ.get("PTXAS", "/usr/local/cuda/bin/ptxas")
)

# Those of lib/device/compiler.c.
OPTIONS = ["-cl-std=CL1.2", "-w", "-cl-fp32-correctly-rounded-divide-sqrt"]


class Usage(NamedTuple):
    registers: Optional[int]  # of 32 bits, a work-item
    local_bytes: int
    stack_bytes: int
    spills: int
    parked: int  # AMD's scalar registers that wait in a lane of a vector register, not in memory
    loads_together: Optional[int]  # the most that no wait separates; known for AMD
    calls: bool  # if so, the other figures may leave out the callee's


class CompileError(Exception):
    pass


def run(*command: Union[str, Path]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise CompileError(f"{' '.join(map(str, command))}\n{done.stderr}")
    return done.stderr


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise CompileError(f"the compiler's output has no '{pattern}'")
    return int(found[1])


def assemble(source: Path, output: Path, *flags: Union[str, Path]) -> str:
    run(CLANG, *OPTIONS, "-O3", "-S", *flags, "-o", output, source)
    return output.read_text()


def amd_libraries() -> Path:
    given = os.environ.get("ROCM_DEVICE_LIB_PATH")
    return Path(given) if given else next(Path("/usr/lib").glob("*/amdgcn/bitcode"), Path())


def for_amd(source: Path, chip: str) -> dict[str, Usage]:
    code = assemble(
        source,
        source.with_suffix(f".{chip}.s"),
        "--target=amdgcn-amd-amdhsa",
        f"-mcpu={chip}",
        f"--rocm-device-lib-path={amd_libraries()}",
    )
    usages = {}
    for facts in re.split(r"^  - (?=\.a)", code.split("amdhsa.kernels:")[1], flags=re.M)[1:]:
        name = re.findall(r"\.symbol: +(\w+)\.kd", facts)[0]
        body = code.split(f"\n{name}:")[1].split(".end_amdhsa_kernel")[0]
        usages[name] = Usage(
            registers=number(r"\.vgpr_count: +(\d+)", facts),
            local_bytes=number(r"\.group_segment_fixed_size: +(\d+)", facts),
            stack_bytes=number(r"\.private_segment_fixed_size: +(\d+)", facts),
            spills=number(r"\.vgpr_spill_count: +(\d+)", facts),
            parked=number(r"\.sgpr_spill_count: +(\d+)", facts),
            loads_together=max(run.count("global_load") for run in body.split("vmcnt")),
            calls="s_swappc_b64" in body,
        )
    return usages


def ptx_bytes(space: str, body: str) -> int:
    return sum(map(int, re.findall(rf"\.{space} \.align \d+ \.b8\s+[\w$]+\[(\d+)\]", body)))


def for_nvidia(source: Path, chip: str) -> dict[str, Usage]:
    """Without ptxas, only the stack shows: registers are allocated after PTX."""
    ptx = source.with_suffix(".ptx")
    code = assemble(
        source,
        ptx,
        "--target=nvptx64-nvidia-nvcl",
        "-march=sm_80",
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBCLC),
    )
    report = (
        run(PTXAS, "-v", f"-arch={chip}", "-o", ptx.with_suffix(".cubin"), ptx) if PTXAS else ""
    )
    usages = {}
    for name, body in re.findall(r"\.entry (\w+)\((.*?)^}", code, flags=re.M | re.S):
        calls = re.search(r"^\s*call\b", body, flags=re.M) is not None
        usage = Usage(None, ptx_bytes("shared", body), ptx_bytes("local", body), 0, 0, None, calls)
        if PTXAS:
            facts = report.split(f"Function properties for {name}\n")[1]
            usage = usage._replace(
                registers=number(r"Used (\d+) registers", facts),
                stack_bytes=number(r"(\d+) bytes stack frame", facts),
                spills=number(r"(\d+) bytes spill stores", facts) // 4,
            )
        usages[name] = usage
    return usages


def compile_for(source: Path, chip: str) -> dict[str, Usage]:
    """By kernel. The assembly is left beside the source."""
    return (for_amd if chip.startswith("gfx") else for_nvidia)(source, chip)
