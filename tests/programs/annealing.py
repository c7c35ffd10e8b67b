"""What the annealer's tests share."""

import json
import re
import signal
import struct
import time

import numpy as np
from support import ANNEAL, HANG_SECONDS, ProgramTest


def read_checkpoint(path):
    """Returns the metadata and the arrays of a safetensors file of float64."""
    content = path.read_bytes()
    [length] = struct.unpack_from("<Q", content)
    header, data = json.loads(content[8 : 8 + length]), content[8 + length :]
    metadata = header.pop("__metadata__")
    return metadata, {
        name: np.frombuffer(data[slice(*member["data_offsets"])], "<f8").reshape(member["shape"])
        for name, member in header.items()
    }


def allow_ctrl_c():
    """A shell's background jobs inherit that it is ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class AnnealTest(ProgramTest):
    def anneal(self, *words, **options):
        """Returns the energy and the text of stderr."""
        out, err = self.finish(self.start(ANNEAL, *words, **options))
        return float(re.fullmatch(r"energy: (\S+)\n", out.decode())[1]), err

    def steps_saved(self, name):
        path = self.folder / name
        return int(read_checkpoint(path)[0]["steps"]) if path.exists() else 0

    def start_saving(self, *words, path, **options):
        """Returns the process, once it has saved some steps in `path`."""
        process = self.start(ANNEAL, *words, preexec_fn=allow_ctrl_c, **options)
        self.addCleanup(process.kill)
        give_up = time.monotonic() + HANG_SECONDS
        while self.steps_saved(path) == 0:
            self.assertIsNone(process.poll())
            self.assertLess(time.monotonic(), give_up)
            time.sleep(0.01)
        return process

    def assert_same_checkpoint(self, name, expected_name):
        metadata, arrays = read_checkpoint(self.folder / name)
        expected_metadata, expected = read_checkpoint(self.folder / expected_name)
        self.assertEqual((metadata, arrays.keys()), (expected_metadata, expected.keys()))
        for key, values in expected.items():
            self.assert_same(arrays[key], values)
