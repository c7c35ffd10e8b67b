"""Compares a build's interfaces with the records beside this file, or records them anew.

usage: check.py [--record] [PART...]    in the build folder, by "make check-abi" or "record-abi"
"""

import sys
from pathlib import Path

import command
import constants
import libraries
import package
from records import Skip

PARTS = {
    **{name: libraries.Library(name) for name in libraries.NAMES},
    "constants": constants.RECORD,
    "command": command.FLAGS,
    "variables": command.VARIABLES,
    "python": package.RECORD,
}


def main(words):
    records = "--record" in words
    names = [word for word in words if word != "--record"] or PARTS
    if not set(names) <= set(PARTS):
        sys.exit(f"{Path(__file__).name}: the parts are {' '.join(PARTS)}")
    status = 0
    for name in names:
        try:
            breaks = PARTS[name].write() if records else PARTS[name].breaks()
        except Skip as reason:
            print(f"SKIP: abi: {name}: {reason}")
            continue
        if breaks:
            print(*breaks, sep="\n")
            status = 1
        print(f"{'FAIL' if breaks else 'WROTE' if records else 'PASS'}: abi: {name}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
