"""Prints reference.md, made from the installed headers. "make reference" rewrites that page.

A header starts with a comment on its subject. A comment between dashes starts a section, whose
title is its first sentence. Any other comment describes the declarations up to the next blank line.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include" / "dim0"

# In the order of the page, by the names that pkg-config knows.
LIBRARIES = {
    "dim0": "dim0 base runtime array kernel event loop ragged tasks backing stats ranks raw extend",
    "dim0-io": "io",
    "dim0-blas": "blas blas_pieces",
    "dim0-nn": "nn nn/graph nn/items nn/model nn/optimizer nn/dataset nn/checkpoint nn/samples "
    "nn/ensemble",
    "dim0-mpi": "mpi",
}

PREFACE = """\
<!-- Made from include/dim0 by "make reference". Change the headers' comments, not this page. -->

# Reference

Every declaration of the installed headers. The rules under [dim0.h](#dim0h) hold for all of them.
[Kernels](kernels.md#what-the-code-can-use) has the names that kernel code can use.
"""

NAME = r"\b(?:d0|D0)_\w+"
COMMENT = r"/\*.*?\*/"
# A blank line within a struct is followed by an indented one.
ENTRY = r"(?m)^(?=.)(?:/\*((?s:.*?))\*/\n)?((?:(?!/\*).+\n|\n(?= ))*)"


@dataclass
class Entry:
    comment: str
    code: str
    link: str = ""

    def subjects(self) -> list[str]:
        """The names that it declares, without the members of a named enumeration."""
        code = re.sub(COMMENT, "", self.code, flags=re.S)
        code = re.sub(r"(#define \w+).*", r"\1", code)
        code = re.sub(r"(typedef \w+ \w+) \{.*?\}", r"\1", code, flags=re.S)
        ends = rf"{NAME}(?=\((?!\*))|(?<=\(\*){NAME}|(?<=#define ){NAME}|{NAME}(?=;)"
        if re.search(ends, code):
            return re.findall(ends, code)
        return re.findall(NAME, code)

    def names(self) -> list[str]:
        constants = re.findall(r"\bD0_\w+", re.sub(COMMENT, "", self.code, flags=re.S))
        return self.subjects() + constants

    def title(self) -> str:
        return ", ".join(self.subjects())


def as_c(text: str) -> str:
    """Without what only C++, the compiler or the preprocessor needs."""
    text = re.sub(r"(?ms)^#if defined\(__GNUC__\)\n.*?^#endif\n", "", text)
    text = re.sub(r"(?ms)^#ifdef __cplusplus\n.*?^#(?:else|endif)\n", "", text)
    text = re.sub(r"(?m)^(#define \w+\(.*?\))(?:.*\\\n)*.*", r"\1", text)
    return re.sub(r"(?m)^#(?!define D0_).*\n", "", text)


def without_export_marks(code: str) -> str:
    """Keeps continued lines aligned."""

    def shift(found: re.Match[str]) -> str:
        declaration = found[1].replace("\n" + " " * len("D0_API "), "\n")
        return re.sub(r"^(\w+)\n", r"\1 ", declaration)

    return re.sub(r"D0_API ([^;]*;)", shift, code)


def entries(header: str) -> Iterator[Entry]:
    text = as_c((INCLUDE / header).read_text(encoding="utf-8"))
    for found in re.finditer(ENTRY, text):
        comment = re.sub(r"(?m)^ \*(?: |$)", "", found[1] or "").strip()
        yield Entry(comment, without_export_marks(found[2]).rstrip())


def anchor(title: str) -> str:
    return "#" + re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


class Page:
    def __init__(self) -> None:
        self.libraries = {
            library: [f"{name}.h" for name in names.split()] for library, names in LIBRARIES.items()
        }
        listed = [header for headers in self.libraries.values() for header in headers]
        present = {path.relative_to(INCLUDE).as_posix() for path in INCLUDE.rglob("*.h")}
        if present != set(listed):
            sys.exit(f"LIBRARIES and {INCLUDE} differ in {sorted(present ^ set(listed))}")
        self.headers = {header: list(entries(header)) for header in listed}
        self.links = {Path(header).name: anchor(header) for header in listed}
        uses: Counter[str] = Counter()  # anchors ignore case, and a repeated one is numbered
        for each in (each for found in self.headers.values() for each in found if each.code):
            link = anchor(each.title())
            each.link = f"{link}-{uses[link]}" if uses[link] else link
            uses[link] += 1
            for name in each.names():
                self.links.setdefault(name, each.link)

    def prose(self, comment: str, here: str = "") -> str:
        def mark(found: re.Match[str]) -> str:
            word = found[0]
            if word.startswith("`"):
                return word
            if word.startswith("docs/"):
                return f"[{word[len('docs/') :]}]({word[len('docs/') :]})"
            if len(word) == 1:
                return "\\" + word
            link = self.links.get(word.partition("(")[0], here)
            return f"`{word}`" if link == here else f"[`{word}`]({link})"

        call = rf"{NAME}(?:\((?:[^()]|\([^()]*\))*\))?"
        words = rf"`[^`]*`|docs/[\w-]+\.md|\b\w+\.h\b|{call}|\bDIM0_[\w*]+|\b__\w+|[*<\[]"
        return re.sub(words, mark, comment)

    def entry(self, each: Entry) -> Iterator[str]:
        if each.code:
            yield f"#### {each.title()}"
            yield f"```c\n{each.code}\n```"
            yield self.prose(each.comment, each.link)
        elif each.comment.startswith("----"):
            title, *rest = re.split(r"\.\s+", each.comment.strip("- \n"), maxsplit=1)
            yield "### " + " ".join(title.split())
            yield from map(self.prose, rest)
        else:
            yield self.prose(each.comment)

    def parts(self) -> Iterator[str]:
        yield PREFACE.rstrip()
        rows = ["| `pkg-config` | Headers, under `dim0/` |", "|---|---|"]
        for library, headers in self.libraries.items():
            links = ", ".join(f"[{header}]({anchor(header)})" for header in headers)
            rows.append(f"| `{library}` | {links} |")
        yield "\n".join(rows)
        for header, found in self.headers.items():
            yield f"## {header}"
            for each in found:
                yield from self.entry(each)


if __name__ == "__main__":
    sys.stdout.buffer.write(("\n\n".join(filter(None, Page().parts())) + "\n").encode())
