"""Runs a catalogue on Oclgrind, and reads what observer.cc reports."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

BUILD = Path(os.environ["abs_top_builddir"])  # noqa: SIM112
SOURCE = Path(os.environ["abs_top_srcdir"])  # noqa: SIM112


class Traffic(NamedTuple):
    requests: int
    bytes: int
    sectors: int
    fewest_sectors: int


class Launch(NamedTuple):
    job: str
    width: int
    entry: str
    source: Path
    loads: Traffic
    stores: Traffic


def observe(folder: Path, program: str, widths: Sequence[int] = ()) -> Iterator[Launch]:
    """The launches, as they end. Their sources are left in `folder`."""
    driver = os.environ.get("OCLGRIND_ICD")
    if not driver:
        sys.exit("configure did not find Oclgrind: see tests/gpu_code/packages.txt")
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    (folder / "oclgrind.icd").write_text(driver)
    settings = {
        "OCL_ICD_VENDORS": folder,
        "OCLGRIND_PLUGINS": BUILD / "tests/gpu_code/observer.so",
        # With one compute unit, a work-group has as much to do as it has with large arrays.
        "OCLGRIND_COMPUTE_UNITS": 1,
        "OPENCL_LAYERS": BUILD / "tests/layer/.libs/strict_gpu.so",
        "STRICT_GPU_SERIAL": 1,
        "GPU_CODE_SOURCES": folder,
        "DIM0_KERNEL_SHAPE": "gpu",
    }
    with subprocess.Popen(
        [BUILD / program, *map(str, widths)],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        stdout=subprocess.PIPE,
        text=True,
    ) as catalogue:
        assert catalogue.stdout
        for line in catalogue.stdout:
            kind, name, *rest = line.split()
            if kind == "job":
                job, width = name, int(rest[0])
                continue
            loads, stores = Traffic(*map(int, rest[1:5])), Traffic(*map(int, rest[5:]))
            yield Launch(job, width, name, folder / rest[0], loads, stores)
    if catalogue.returncode != 0:
        sys.exit(f"{program} ended with status {catalogue.returncode}")
