"""The manual's pages, as prose and fenced blocks."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(os.environ["abs_top_srcdir"]).resolve()  # noqa: SIM112 (Automake's name)
FENCED = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.M)


@dataclass
class Block:
    page: Page
    line: int  # of its first line of code
    tag: str
    code: str
    output: str | None = None  # what a `text` block right after it says that it prints

    def __str__(self):
        return f"{self.page}:{self.line}"

    def is_program(self):
        return self.tag == "c" and "\nint main(" in self.code

    def file_name(self):
        """A program may give its name in a first comment, for the commands that follow."""
        found = re.match(r"/\* (\w+\.c) \*/", self.code)
        return found[1] if found else "program.c"


class Page:
    def __init__(self, path):
        self.path, self.name = path, path.stem
        text = path.read_text(encoding="utf-8")
        self.prose = FENCED.sub("", text)
        self.blocks, end = [], 0
        for found in FENCED.finditer(text):
            code = re.sub(rf"(?m)^{found[1]}", "", found[3])
            if self.blocks and found[2] == "text" and not text[end : found.start()].strip():
                self.blocks[-1].output = code
            self.blocks.append(Block(self, text.count("\n", 0, found.start()) + 2, found[2], code))
            end = found.end()

    def __str__(self):
        return str(self.path.relative_to(SOURCE))

    def anchors(self):
        """As GitHub makes them of the headings."""
        uses = Counter()
        for heading in re.findall(r"(?m)^#+ (.*)", self.prose):
            anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            yield f"{anchor}-{uses[anchor]}" if uses[anchor] else anchor
            uses[anchor] += 1


PAGES = [Page(path) for path in [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]]


def blocks(tag):
    """Without the reference's, which are the headers themselves."""
    written = [page for page in PAGES if page.name != "reference"]
    found = [block for page in written for block in page.blocks if block.tag == tag]
    assert found, f"no block is tagged {tag}"
    return found
