"""The headers' enumerators and macros. A library's debugging data lack most of them."""

import os
import re
import shlex
import tempfile
from pathlib import Path

from records import SOURCE, LineRecord, output_of

NAME = r"\bD0_[A-Z0-9_]+\b"


def survey():
    compiler = [*shlex.split(os.environ["CC"]), f"-I{SOURCE / 'include'}", "-xc"]
    headers = sorted((SOURCE / "include").rglob("*.h"))
    with tempfile.TemporaryDirectory() as folder:
        # So that no MPI is needed.
        Path(folder, "mpi.h").write_text("typedef int MPI_Comm;\n")
        compiler.append(f"-I{folder}")
        source = "".join(f'#include "{header}"\n' for header in headers)
        macros = output_of(*compiler, "-E", "-dM", "-", input=source)
        numbers = re.findall(rf"#define (?!D0_VERSION_)({NAME}) \(?-?\d", macros)
        numbers += re.findall(NAME, output_of(*compiler, "-E", "-P", "-", input=source))
        prints = "".join(f'printf("{name} = %.17g\\n", (double){name});\n' for name in numbers)
        source += f"#include <stdio.h>\nint main(void) {{ {prints} }}\n"
        output_of(*compiler, "-o", f"{folder}/print", "-", input=source)
        values = output_of(f"{folder}/print").splitlines()
    return values + re.findall(f"#define {NAME}", macros)


RECORD = LineRecord("constants.txt", survey)
