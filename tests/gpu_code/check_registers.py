"""Compiles every kernel of the GPU shape for NVIDIA's and AMD's chips. It fails if one spills
registers, has a stack, or takes so much of a compute unit that few work-groups fit, or if a
plain one waits for its loads one by one. The arguments are the catalogues' programs."""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compilers import PTXAS, CompileError, Usage, compile_for
from observation import BUILD, SOURCE, observe

CHIPS = ["sm_90", "gfx90a", "gfx1030"]  # H100; MI200, which is CDNA; RX 6800, which is RDNA

# A compute unit of each chip then holds at least 512 work-items.
MOST_REGISTERS = 128
MOST_LOCAL_BYTES = 16 * 1024  # for each 128 work-items of a group

# A convolution has up to 64 sums a work-item, and hides its loads behind them. So 384 are enough.
MOST_REGISTERS_IN_TILES = 168

# The GPU shape has no use for these.
CPU_FILES = re.compile(
    r"cpu/|blas/gemm|nn/(direct_|join_parts|perceptron|register_tiles|stacked_cpu)"
)

# These do little but read, so their speed is that of the loads that they have under way at once.
MEMORY_BOUND = re.compile(r"add-|scale-|broadcast-|misfit-|sum-(?!normal)|argmax-f|team-soft|take-")
FEWEST_LOADS_TOGETHER = 4


def faults(usage: Usage, group: int = 128, registers: int = MOST_REGISTERS) -> list[str]:
    checks = {
        "spills": usage.spills > 0,
        "uses_stack": usage.stack_bytes > 0,
        "calls": usage.calls,
        "too_many_registers": (usage.registers or 0) > registers,
        "too_much_local_memory": usage.local_bytes > MOST_LOCAL_BYTES * max(1, group // 128),
    }
    return [fault for fault, is_there in checks.items() if is_there]


def waits_for_each_load(usage: Usage) -> bool:
    return usage.loads_together is not None and usage.loads_together < FEWEST_LOADS_TOGETHER


def unnoticed_faults(source: Path, chip: str) -> list[str]:
    """Each kernel of faulty.cl has the name of its fault."""
    usages = compile_for(source, chip)
    return [
        f"the check does not notice on {chip} that a kernel {name}"
        for name in ("spills", "uses_stack", "calls")
        if name not in faults(usages[name])
        and (name != "spills" or usages[name].registers is not None)
    ]


def unseen_files(sources: list[Path], has_networks: bool) -> list[str]:
    texts = "".join(source.read_text() for source in sources)
    seen = set(re.findall(r'#line 1 "dim0/(.*)"', texts))
    files = {path.relative_to(SOURCE / "cl") for path in (SOURCE / "cl").rglob("*.cl")}
    return [
        f"no entry of a catalogue uses cl/{file}"
        for file in sorted(files)
        if not CPU_FILES.match(file.as_posix())
        and (has_networks or file.parts[0] not in ("blas", "nn"))
        and file.as_posix() not in seen
    ]


def definitions(source: Path) -> dict[str, int]:
    found = re.findall(r"^#define (\w+) (\d+)$", source.read_text(), flags=re.M)
    return {name: int(value) for name, value in found}


def variant(defined: dict[str, int]) -> str:
    """Of a convolution's kernel."""
    if "A_QUADS" not in defined:
        return ""
    stage = next(
        name for name in defined if name[:3] == "TO_" and defined[name] == defined["STAGE"]
    )
    loads = " and ".join("4" if defined[name] else "1" for name in ("A_QUADS", "B_QUADS"))
    return f"  {stage}, {defined['LINES']} by {defined['COLUMNS']}, loads of {loads}"


def report(job: str, source: Path, by_chip: dict[str, dict[str, Usage]]) -> list[str]:
    problems = []
    defined = definitions(source)
    registers_allowed = MOST_REGISTERS_IN_TILES if variant(defined) else MOST_REGISTERS
    limits = defined.get("D0_GROUP", 1), registers_allowed
    for entry in by_chip[CHIPS[0]]:
        usages = {chip: kernels[entry] for chip, kernels in by_chip.items()}
        registers = "".join(f"{usage.registers or '-':>9}" for usage in usages.values())
        local_bytes = max(usage.local_bytes for usage in usages.values())
        parked = max(usage.parked for usage in usages.values())
        remark = f"  ({parked} scalars in vector lanes)" if parked else ""
        print(f"{job:<24}{entry:<20}{registers}{local_bytes:>13}{variant(defined)}{remark}")
        problems += [
            f"{entry} of {job} on {chip}: {', '.join(found)}\n  {usage}\n  {source}"
            for chip, usage in usages.items()
            if (found := faults(usage, *limits))
        ]
        problems += [
            f"{entry} of {job} on {chip} has only {usage.loads_together} loads under way: {source}"
            for chip, usage in usages.items()
            if MEMORY_BOUND.match(job) and waits_for_each_load(usage)
        ]
    return problems


def check(pool: ThreadPoolExecutor, catalogues: list[str]) -> list[str]:
    folder = BUILD / "tests/scratch/gpu-code"
    jobs: dict[Path, str] = {}
    compiled = {}
    for program in catalogues:
        for launch in observe(folder / Path(program).name, program):
            # CLBlast's kernels are its own affair.
            if launch.source in jobs or '#line 1 "dim0/' not in launch.source.read_text():
                continue
            jobs[launch.source] = launch.job
            for chip in CHIPS:
                compiled[launch.source, chip] = pool.submit(compile_for, launch.source, chip)
    faulty = Path(shutil.copy(SOURCE / "tests/gpu_code/faulty.cl", folder))
    trials = [pool.submit(unnoticed_faults, faulty, chip) for chip in CHIPS]

    chips = "".join(f"{chip:>9}" for chip in CHIPS)
    print(f"{'Registers a work-item':<44}{chips}  local bytes")
    problems = unseen_files(list(jobs), any("networks" in one for one in catalogues))
    for source, job in jobs.items():
        problems += report(job, source, {chip: compiled[source, chip].result() for chip in CHIPS})
    return problems + [problem for trial in trials for problem in trial.result()]


def main() -> int:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        try:
            problems = check(pool, sys.argv[1:])
        except (CompileError, FileNotFoundError) as error:
            pool.shutdown(cancel_futures=True)
            problems = [f"{error}\ntests/gpu_code/packages.txt lists what this check needs"]
    if not PTXAS:
        print("skipped: NVIDIA's registers and spills, since there is no ptxas; PTXAS names one")
    for problem in problems:
        print(f"FAIL: {problem}")
    print("FAIL: gpu-code" if problems else "PASS: gpu-code")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
