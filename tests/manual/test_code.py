"""The manual's C, kernels and Python."""

import re
import shlex
import sys

from pages import SOURCE, blocks
from reader import BUILD, Reader, configured, main, note

# A fragment need not use all that it makes.
UNUSED = "-Wno-unused-function -Wno-unused-parameter -Wno-unused-variable"

# By page: run_kernel's further words, and what it prints.
KERNELS = {
    "kernels": ([], "0.090 0.245 0.665\n"),
    "extending": (["twice"], "2.000 4.000 6.000\n"),
}

# By page: Python to run before and after its block.
PYTHON = {
    "README": (
        "import dim0, numpy as np\n"
        "np.save('a.npy', np.ones((4, 2)))\n"
        "b, w = np.ones((4, 2)), np.array([3.0, -1.0])\n",
        "assert energy == 16\n",
    ),
    "datasets": (
        "from dim0 import nn\n",
        "data = nn.Dataset({'row': list(range(50))}, batch_rows=50, shuffle=True, seed=7)\n"
        "for epoch in 0, 1:\n"
        "    assert [batch['row'].tolist() for batch in data] == [epoch_order(50, 7, epoch)]\n",
    ),
}

# By page: why its Python is not run here.
PYTHON_ELSEWHERE = {
    "checkpoints": "it needs PyTorch",
    "dask": "python/tests runs it",
    "python": "python/tests runs it",
    "pytorch": "python/tests runs it",
}


def library_of(block):
    found = re.search(r"<dim0/(io|blas|nn|mpi)", block.code)
    return f"dim0-{found[1]}" if found else "dim0"


def as_file(block):
    """Includes and functions stay outside, and the statements after them become a function."""
    outside = re.match(r"(?s)(#include [^\n]*\n|static .*?\n}\n|\n)*", block.code)[0]
    line = block.line + outside.count("\n")
    return (
        f'#include "context.h"\n#line {block.line} "{block.page}"\n{outside}'
        f'void fragment(void)\n{{\n#line {line} "{block.page}"\n{block.code[len(outside) :]}}}\n'
    )


class Code(Reader):
    def test_fragments_compile(self):
        self.enter_new_folder()
        includes = f"-I'{SOURCE}/include' -I'{SOURCE}/tests/manual' {configured('MPI_CFLAGS')}"
        for block in blocks("c"):
            if block.is_program():
                continue
            with self.subTest(str(block)):
                if library_of(block) == "dim0-mpi":
                    self.need("dim0-mpi")
                page = "-DON_" + block.page.name.replace("-", "_")
                self.shell(f"cc {UNUSED} {includes} {page} -S -x c - -o out.s", as_file(block))
                self.assertIsNone(block.output, "only a whole program has an output")
                note(block, "compiled")

    def test_programs_print_what_is_said(self):
        for block in filter(lambda block: block.is_program(), blocks("c")):
            with self.subTest(str(block)):
                self.need(library_of(block))
                self.enter_new_folder()
                flags = f"$(pkg-config --cflags --libs {library_of(block)})"
                printed = self.shell(f"cc -x c - -o program {flags} && ./program", block.code)
                self.assertEqual(printed, block.output or "")
                note(block, "run")

    def test_kernels_run(self):
        self.enter_new_folder()
        for block in blocks("opencl"):
            with self.subTest(str(block)):
                self.assertIn(block.page.name, KERNELS)
                words, expected = KERNELS[block.page.name]
                line = shlex.join([f"{BUILD}/tests/manual/run_kernel", block.code, *words])
                self.assertEqual(self.shell(line), expected)
                note(block, "run")

    def test_the_cmake_project_is_the_one_that_installcheck_builds(self):
        [block] = blocks("cmake")
        self.assertEqual(block.page.name, "installing")
        self.assertRegex(block.code, r"^cmake_minimum_required(.*\n)+target_link_libraries.*\n$")
        note(block, "left to tests/install/cmake.sh")

    def test_python_runs(self):
        self.environment["PYTHONPATH"] = f"{BUILD}/python"
        for block in blocks("python"):
            with self.subTest(str(block)):
                compile("\n" * (block.line - 1) + block.code, str(block.page), "exec")
                if block.page.name in PYTHON_ELSEWHERE:
                    note(block, f"compiled; {PYTHON_ELSEWHERE[block.page.name]}")
                    continue
                self.assertIn(block.page.name, PYTHON)
                can_run = configured("CAN_TEST_PACKAGE")
                if can_run != "yes":
                    self.skipTest(f"can the package be tested? configure said {can_run}")
                before, after = PYTHON[block.page.name]
                self.enter_new_folder()
                self.shell(shlex.join([sys.executable, "-B", "-c", before + block.code + after]))
                note(block, "run")


if __name__ == "__main__":
    main()
