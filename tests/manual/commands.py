"""The manual's shell commands: what they are made of, and the files that they name."""

import json
import re
import shlex
import struct
from pathlib import Path

import numpy as np
from pages import blocks
from reader import BUILD, Reader, note

ASSIGNMENT = re.compile(r"[A-Z0-9_]+=")
LAUNCHER = re.compile(r"^mpirun (?:-\S+ \S+ )*")


def lines_of(block):
    joined = re.sub(r"\s*\\\n\s*", " ", block.code)
    return [line for line in joined.splitlines() if line.strip() and not line.startswith("#")]


def commands_of(line):
    """The words of each simple command, without variables, redirections and mpirun."""
    words = shlex.shlex(LAUNCHER.sub("", line), posix=True, punctuation_chars="&|;")
    words.whitespace_split = True
    commands = [[]]
    for word in words:
        if word in ("&&", "||", "|", ";"):
            commands.append([])
        elif commands[-1] or not ASSIGNMENT.match(word):
            commands[-1].append(word)
    return [command for command in commands if command]


def program_of(command):
    """This build's file, if the command is `dim0` or an example."""
    path = Path(command[0])
    if path.name == "dim0":
        return BUILD / "tools/dim0"
    return BUILD / "examples" / path.name if path.parent.name == "examples" else None


def write_weights(path, tensors, **metadata):
    header, data = {"__metadata__": metadata}, b""
    for name, values in tensors.items():
        header[name] = {
            "dtype": f"F{8 * values.itemsize}",
            "shape": values.shape,
            "data_offsets": [len(data), len(data) + values.nbytes],
        }
        data += values.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_zarr(path, values):
    shape = values.shape
    array = {"zarr_format": 2, "shape": shape, "chunks": shape, "dtype": values.dtype.str}
    rest = {"order": "C", "compressor": None, "filters": None, "fill_value": 0}
    path.mkdir()
    (path / ".zarray").write_text(json.dumps({**array, **rest}))
    (path / "0.0").write_bytes(values.tobytes())


def write_inputs(folder):
    matrix = np.arange(12, dtype="<f4").reshape(4, 3)
    for name in "a", "b", "x", "scores":
        np.save(folder / f"{name}.npy", matrix)
    np.save(folder / "mean.npy", matrix[0])
    np.save(folder / "lengths.npy", np.arange(4))
    write_zarr(folder / "b.zarr", matrix)
    for name in "data_batch_1.bin", "test_batch.bin":
        (folder / name).write_bytes((b"\1" + bytes(range(256)) * 12) * 4)
    layer = {"fc.bias": np.zeros(10, "<f4"), "fc.weight": np.zeros((10, 512), "<f2")}
    write_weights(folder / "model.safetensors", layer, epoch="3")


class Typist(Reader):
    """Runs the lines that `chooses` picks, block by block, in a folder with all their inputs."""

    def chooses(self, command):
        raise NotImplementedError

    def adapt(self, line):
        """One rank does the work of all."""
        return LAUNCHER.sub("", line).replace(" --mpi", "")

    def prepare(self, block):
        self.enter_new_folder()
        write_inputs(self.folder)
        (self.folder / "build").symlink_to(BUILD)
        (self.folder / "examples").symlink_to(BUILD / "examples")
        for program in block.page.blocks:
            if program.is_program():
                (self.folder / program.file_name()).write_text(program.code)

    def compare(self, printed, stated):
        self.assertEqual(printed, stated)

    def type_blocks(self):
        for block in blocks("sh"):
            lines = [line for line in lines_of(block) if all(map(self.chooses, commands_of(line)))]
            if lines:
                with self.subTest(str(block)):
                    self.type_lines(block, lines)

    def type_lines(self, block, lines):
        for command in (command for line in lines for command in commands_of(line)):
            if program_of(command) and not program_of(command).exists():
                self.skipTest(f"configure left out what {command[0]} needs")
        self.prepare(block)
        printed = self.shell("\n".join(map(self.adapt, lines)))
        if block.output is not None:
            self.compare(printed, block.output)
        note(block, f"run, {len(lines)} of {len(lines_of(block))} lines")


def is_quick(command):
    """Whether test_commands.py runs it."""
    if program_of(command) == BUILD / "tools/dim0":
        return command[1] != "selftest"
    programs = [f"./{Path(each.file_name()).stem}" for each in blocks("c") if each.is_program()]
    return command[0] in ["cc", *programs]


def is_example(command):
    """Whether test_examples.py runs it. `overhead` is a benchmark across ranks."""
    return Path(command[0]).parent.name == "examples" and Path(command[0]).name != "overhead"
