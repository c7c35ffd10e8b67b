"""A shared library's functions and the types that they reach, by libabigail.

Its own filters fall short: it tells private headers by their base names, which ours share with
public ones, and its rule for appended fields also hides other changes. So its XML is pruned here.
"""

import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree as xml

from records import HERE, SOURCE, Skip, output_of

NAMES = ("libdim0", "libdim0-io", "libdim0-blas", "libdim0-nn", "libdim0-mpi")
DUMP = (
    *("abidw", "--exported-interfaces-only", "--drop-undefined-syms", "--no-elf-needed"),
    *("--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-parameter-names"),
    *("--type-id-style", "hash"),
)
# A renamed field or a lost const is "harmless" to a binary, but not to its source.
COMPARE = ("abidiff", "--no-default-suppression", "--no-added-syms", "--harmless")


def public_structs():
    text = "".join(header.read_text() for header in (SOURCE / "include").rglob("*.h"))
    return set(re.findall(r"struct (d0_\w+) \{", text))


def keep_public(corpus):
    """Leaves one unit, with the exported functions and what the headers show of their types."""
    public, units = public_structs(), corpus.findall("abi-instr")
    types = {each.get("id"): each for unit in units for each in unit if each.get("id")}
    structs = [each for each in types.values() if each.tag == "class-decl"]
    defined = {each.get("name"): each for each in structs if len(each)}
    for struct in structs:
        name, identifier = struct.get("name"), struct.get("id")
        if name in public and name in defined:
            struct[:], struct.attrib = defined[name][:], {**defined[name].attrib, "id": identifier}
        else:
            opaque = {"is-struct": "yes", "is-declaration-only": "yes"}
            struct[:], struct.attrib = [], {"name": name, **opaque, "id": identifier}

    functions = corpus.findall("abi-instr/function-decl[@elf-symbol-id]")
    reached, waiting = {}, list(functions)
    while waiting:
        for part in waiting.pop().iter():
            identifier = part.get("type-id")
            if identifier in types and identifier not in reached:
                reached[identifier] = types[identifier]
                waiting.append(types[identifier])
    for unit in units:
        corpus.remove(unit)
    whole = xml.SubElement(corpus, "abi-instr", {**units[0].attrib, "path": "dim0"})
    whole.extend(reached[identifier] for identifier in sorted(reached))
    whole.extend(sorted(functions, key=lambda function: function.get("name")))


def offset(field):
    return int(field.get("layout-offset-in-bits"))


def forget_new_fields(old, new):
    """A sized struct may grow beyond its old size, and use up a last field named "reserved"."""
    if old[0][0].get("name") != "size":
        return
    size = room = int(old.get("size-in-bits"))
    if old[-1][0].get("name") == "reserved":
        room = offset(old[-1])
        old.remove(old[-1])
    known = {field[0].get("name") for field in old}
    new[:] = [field for field in new if offset(field) < room or field[0].get("name") in known]
    new.set("size-in-bits", str(min(size, int(new.get("size-in-bits")))))


def forget_additions(old, new):
    for struct in old.findall(".//class-decl[@size-in-bits]"):
        for later in new.findall(f".//class-decl[@name='{struct.get('name')}'][@size-in-bits]"):
            forget_new_fields(struct, later)
    known = {enumerator.get("name") for enumerator in old.iter("enumerator")}
    for enum in new.iter("enum-decl"):
        enum[:] = [each for each in enum if each.tag != "enumerator" or each.get("name") in known]


def write(corpus, path):
    xml.indent(corpus)
    path.write_text(xml.tostring(corpus, "unicode").replace('"', "'").replace(" />", "/>") + "\n")


class Library:
    def __init__(self, name):
        self.binary = Path(".libs", f"{name}.so")
        self.path = HERE / platform.machine() / f"{name}.abi"

    def survey(self):
        if not self.binary.exists():
            raise Skip("not built as a shared library")
        if not shutil.which("abidw"):
            raise Skip("libabigail is missing (Debian: abigail-tools)")
        text = output_of(*DUMP, self.binary)
        corpus = xml.fromstring(text)
        if corpus.find("abi-instr/function-decl/parameter") is None:
            raise Skip("built without -g")
        if "'MPI_Comm'" in text and "ompi_communicator_t" not in text:
            raise Skip("the record is for Open MPI")
        keep_public(corpus)
        return corpus

    def write(self):
        corpus = self.survey()
        self.path.parent.mkdir(exist_ok=True)
        write(corpus, self.path)

    def breaks(self):
        if not self.path.parent.exists():
            raise Skip(f"no record for {platform.machine()}")
        old, new = xml.parse(self.path).getroot(), self.survey()
        forget_additions(old, new)
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "old"), Path(folder, "new")
            write(old, paths[0])
            write(new, paths[1])
            report = subprocess.run([*COMPARE, *paths], text=True, capture_output=True)
        return [report.stdout + report.stderr] if report.returncode else []
