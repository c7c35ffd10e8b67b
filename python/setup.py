"""What pyproject.toml cannot say: the wheel holds the C libraries."""

import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

sys.path.insert(0, str(Path(__file__).parent))

import native  # noqa: E402


class BuildWithLibraries(build_py):
    def run(self) -> None:
        super().run()
        folder = Path("." if self.editable_mode else self.build_lib, "dim0", "_native")
        for name in (*native.SONAMES, "declarations.py"):
            (folder / name).unlink(missing_ok=True)
        native.build_libraries(folder)
        native.write_declarations(folder)


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    """The libraries know nothing of Python, so one wheel serves every version."""

    def get_tag(self) -> "tuple[str, str, str]":
        return "py3", "none", super().get_tag()[2]


setup(
    version=native.version(),
    distclass=PlatformDistribution,
    cmdclass={"build_py": BuildWithLibraries, "bdist_wheel": WheelForAnyPython},
)
