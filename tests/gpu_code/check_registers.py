"""Compiles every kernel of the GPU shape for NVIDIA's and AMD's chips. It fails if one spills
registers, has a stack, or takes so much of a compute unit that few work-groups fit, or if a
plain one waits for its loads one by one."""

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
MOST_LOCAL_BYTES = 16 * 1024

# These do little but read, so their speed is that of the loads that they have under way at once.
MEMORY_BOUND = re.compile(r"add-|scale-|broadcast-|misfit-|sum-(?!normal)|argmax-f|team-soft|take-")
FEWEST_LOADS_TOGETHER = 4


def faults(usage: Usage) -> list[str]:
    checks = {
        "spills": usage.spills > 0,
        "uses_stack": usage.stack_bytes > 0,
        "calls": usage.calls,
        "too_many_registers": (usage.registers or 0) > MOST_REGISTERS,
        "too_much_local_memory": usage.local_bytes > MOST_LOCAL_BYTES,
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


def unseen_files(sources: list[Path]) -> list[str]:
    texts = "".join(source.read_text() for source in sources)
    seen = set(re.findall(r'#line 1 "dim0/(.*)"', texts))
    files = {path.relative_to(SOURCE / "cl") for path in (SOURCE / "cl").rglob("*.cl")}
    return [
        f"no entry of the catalogue uses cl/{file}"
        for file in sorted(files)
        if file.parts[0] != "cpu" and file.as_posix() not in seen
    ]


def report(job: str, source: Path, by_chip: dict[str, dict[str, Usage]]) -> list[str]:
    problems = []
    for entry in by_chip[CHIPS[0]]:
        usages = {chip: kernels[entry] for chip, kernels in by_chip.items()}
        registers = "".join(f"{usage.registers or '-':>9}" for usage in usages.values())
        local_bytes = max(usage.local_bytes for usage in usages.values())
        parked = max(usage.parked for usage in usages.values())
        remark = f"  ({parked} scalars in vector lanes)" if parked else ""
        print(f"{job:<24}{entry:<10}{registers}{local_bytes:>13}{remark}", flush=True)
        problems += [
            f"{entry} of {job} on {chip}: {', '.join(faults(usage))}\n  {usage}\n  {source}"
            for chip, usage in usages.items()
            if faults(usage)
        ]
        problems += [
            f"{entry} of {job} on {chip} has only {usage.loads_together} loads under way: {source}"
            for chip, usage in usages.items()
            if MEMORY_BOUND.match(job) and waits_for_each_load(usage)
        ]
    return problems


def check(pool: ThreadPoolExecutor) -> list[str]:
    folder = BUILD / "tests/scratch/gpu-code"
    jobs: dict[Path, str] = {}
    compiled = {}
    for launch in observe(folder):
        if launch.source not in jobs:
            jobs[launch.source] = launch.job
            for chip in CHIPS:
                compiled[launch.source, chip] = pool.submit(compile_for, launch.source, chip)
    faulty = Path(shutil.copy(SOURCE / "tests/gpu_code/faulty.cl", folder))
    trials = [pool.submit(unnoticed_faults, faulty, chip) for chip in CHIPS]

    chips = "".join(f"{chip:>9}" for chip in CHIPS)
    print(f"{'Registers a work-item':<34}{chips}  local bytes")
    problems = unseen_files(list(jobs))
    for source, job in jobs.items():
        problems += report(job, source, {chip: compiled[source, chip].result() for chip in CHIPS})
    return problems + [problem for trial in trials for problem in trial.result()]


def main() -> int:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        try:
            problems = check(pool)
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
