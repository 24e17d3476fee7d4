"""Writes the C source of the cffi binding, from the declarations in the headers themselves."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import cffi

CSRC = Path(__file__).resolve().parent.parent
MARKED = re.compile(r"/\* Binding: begin \*/(.*?)/\* Binding: end \*/", re.DOTALL)
TYPES_AND_CONSTANTS = re.compile(
    r"^#define SHMVEC_\w+ \d+\b"
    r"|^enum \w+ \{.*?\};"
    r"|^typedef [\w ]+;"
    r"|^(?:typedef )?struct \w+ \{.*?^\}[\w ]*;",
    re.DOTALL | re.MULTILINE,
)


def in_include_order(header: Path, seen: set[Path]) -> Iterator[Path]:
    if header not in seen:
        seen.add(header)
        for name in re.findall(r'^#include [<"](.+)[">]', header.read_text(), re.MULTILINE):
            for folder in (header.parent, CSRC / "include"):
                if (folder / name).exists():
                    yield from in_include_order((folder / name).resolve(), seen)
        yield header


def main(target: str) -> None:
    runtime = sorted(h for h in (CSRC / "runtime").glob("*.h") if MARKED.search(h.read_text()))
    ffi = cffi.FFI()
    seen: set[Path] = set()
    for root in runtime:
        for header in in_include_order(root, seen):
            pattern = MARKED if header in runtime else TYPES_AND_CONSTANTS
            ffi.cdef("\n".join(pattern.findall(header.read_text())))
    includes = "".join(f'#include "runtime/{header.name}"\n' for header in runtime)
    ffi.set_source("shmvec._binding", includes)
    ffi.emit_c_code(target)


if __name__ == "__main__":
    main(sys.argv[1])
