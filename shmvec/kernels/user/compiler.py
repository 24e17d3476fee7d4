"""Compiles a user's kernel, into a cache that is keyed by content and shared between processes."""

import codecs
import contextlib
import fcntl
import hashlib
import logging
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shmvec import _binding
from shmvec.errors import CompileError
from shmvec.kernels import cache

logger = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]

# Left as warnings, the two errors would become crashes.
_FLAGS = (
    "-std=gnu11 -O3 -fPIC -fvisibility=hidden "
    "-Werror=implicit-function-declaration -Werror=incompatible-pointer-types"
)
_SHARED = ("-shared", "-Wl,-z,defs", "-Wl,-z,now")

_OTHER_INPUTS = (".i", ".s", ".S", ".o", ".a")
_INCLUDES_SHMVEC = re.compile(rb'#\s*include\s*[<"]shmvec/')
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def get_include() -> str:
    """The folder to pass to a compiler with `-I`, for `#include <shmvec/kernel.h>`."""
    return str(Path(_binding.__file__).parent / "include")


@dataclass(frozen=True)
class Sources:
    """A kernel's files, held in memory, so that any machine can compile them."""

    files: Mapping[str, bytes] = field(repr=False)
    """C files, their headers, objects and static libraries, by path from their common folder."""
    units: tuple[str, ...]
    include_dirs: tuple[str, ...]
    libraries: tuple[str, ...]
    """Each is `-lname`, one of `files`, or the absolute path of a shared library."""


def read_sources(
    sources: Sequence[StrPath],
    include_dirs: Sequence[StrPath] = (),
    libraries: Sequence[StrPath] = (),
) -> Sources:
    """Reads the C files and whatever they include, apart from the system's and shmvec's headers."""
    units = [existing_file(source, "source file") for source in sources]
    folders = [os.path.abspath(folder) for folder in include_dirs]
    for folder in folders:
        if not os.path.isdir(folder):
            raise FileNotFoundError(f"The include folder {folder} does not exist.")
    linked = [_link_argument(library) for library in libraries]
    archives = [path for path in linked if path.endswith((".a", ".o"))]

    for unit in units:
        _require_c_name(unit, is_main=unit == units[0])
        _require_narrow_text(unit)
    headers = _headers(units, folders)
    for header in headers:
        _require_narrow_text(header)

    paths = [*units, *headers, *archives]
    root = os.path.commonpath([*folders, *(os.path.dirname(os.path.abspath(p)) for p in paths)])
    return Sources(
        files={os.path.relpath(path, root): Path(path).read_bytes() for path in paths},
        units=tuple(os.path.relpath(unit, root) for unit in units),
        include_dirs=tuple(os.path.relpath(folder, root) for folder in folders),
        libraries=tuple(os.path.relpath(a, root) if a in archives else a for a in linked),
    )


def build(sources: Sources, flags: Sequence[str] = _SHARED) -> Path:
    """Gives the path of the compiled library; other `flags` can make it a program."""
    command = [*_command(sources.include_dirs), *flags]
    units = [_as_argument(unit) for unit in sources.units]
    libraries = [
        _as_argument(each) if each in sources.files else each for each in sources.libraries
    ]
    libraries.append("-lm")
    for path in filter(os.path.isabs, sources.libraries):
        libraries += ["-Xlinker", f"-rpath={os.path.dirname(path)}"]  # -Wl would split at commas

    # Working on a private copy keeps the key true even if a file is edited meanwhile.
    with tempfile.TemporaryDirectory(prefix="shmvec-") as copy:
        _unpack(sources, Path(copy))
        key = _digest(
            repr((command, libraries, platform.machine(), platform.libc_ver())).encode(),
            _run([*_compiler(), "--version"]),
            _run([*_command(sources.include_dirs), "-E", *units], copy),
            *sources.files.values(),  # the preprocessor passes over objects and assembly
        )
        suffix = ".so" if "-shared" in flags else ""
        target = _cache_file(sources.units[0], key + suffix)
        with _creating(target) as draft:
            if draft is not None:
                logger.info("Compiling %s into %s", sources.units[0], target)
                _run([*command, *units, "-o", str(draft), *libraries], copy)
    return target


def store(name: str, library: bytes) -> Path:
    """Puts a prebuilt library into the cache."""
    target = _cache_file(name, f"{_digest(library)}.so")
    with _creating(target) as draft:
        if draft is not None:
            draft.write_bytes(library)
    return target


def existing_file(path: StrPath, what: str) -> str:
    absolute = os.path.abspath(path)
    if not os.path.isfile(absolute):
        raise FileNotFoundError(f"The {what} {absolute} does not exist, or is not a file.")
    return absolute


def _require_c_name(path: str, is_main: bool) -> None:
    """The compiler tells a file's language by its name. Only helpers may be in another one."""
    if path.endswith((".c", *_OTHER_INPUTS)):
        return
    if is_main or _INCLUDES_SHMVEC.search(Path(path).read_bytes()):
        raise CompileError(
            f"A kernel is written in C, not C++, so the name of {path} must end in a lower-case .c."
        )


def _require_narrow_text(path: str) -> None:
    if Path(path).suffix in (".c", ".h") and os.path.isfile(path):
        start = Path(path).read_bytes()[:4]
        if start.startswith(_WIDE_MARKS) or b"\0" in start:
            message = f"Save {path} as UTF-8: a compiler cannot read UTF-16 or UTF-32."
            raise CompileError(message) from None


def _as_argument(path: str) -> str:
    """Keeps the compiler from reading a relative path as an option, a list of them or a sysroot."""
    return f"./{path}" if path.startswith(("-", "@", "=", "$")) else path


def _link_argument(library: StrPath) -> str:
    if isinstance(library, str) and not re.search(r"/|\.[ao]$|\.so(\.\d+)*$", library):
        return f"-l{library}"
    return existing_file(library, "library")


def _compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CC", ""))
    if chosen:
        if shutil.which(chosen[0]) is None:
            raise CompileError(f"No C compiler: CC names {chosen[0]!r}, which was not found.")
        return chosen
    for name in ("cc", "gcc", "clang"):
        if shutil.which(name):
            return [name]
    raise CompileError(
        "No C compiler: none of cc, gcc and clang is on PATH. Install one, or set CC. With a C "
        "compiler, wrappers and envs that are written in Python run in C, which is often many "
        "times faster. A kernel of your own can also be registered prebuilt, with library=."
    )


def _command(include_dirs: Sequence[str]) -> list[str]:
    exact = Path(get_include(), "shmvec", "exact.flags").read_text(encoding="ascii")
    includes = [f"-I{_as_argument(folder)}" for folder in (*include_dirs, get_include())]
    return [*_compiler(), *_FLAGS.split(), *exact.split(), *includes]


def _run(command: Sequence[str], folder: str | None = None) -> bytes:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    message = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        raise CompileError(f"{command[0]} could not compile the kernel:\n{message}")
    if message:
        logger.warning("%s", message)
    return done.stdout


def _headers(units: Sequence[str], include_dirs: Sequence[str]) -> list[str]:
    """Asks the compiler, which answers with a Make rule for each unit."""
    try:
        rules = os.fsdecode(_run([*_command(include_dirs), "-w", "-MM", "-MT", "unit", *units]))
    except CompileError as error:
        for blamed in re.findall(r"^(.+?):\d+:\d+: ", str(error), re.MULTILINE):
            _require_narrow_text(blamed)
        raise
    # Only a plain space parts two paths. Other white space, even a line's end, is part of a name.
    listed = re.sub(r"(?:\A|\n)unit:| \\\n|\n\Z", " ", rules)
    paths = map(_unescape, re.findall(r"(?:\\.|[^ ])+", listed, re.DOTALL))
    return [path for path in paths if not Path(path).is_relative_to(get_include())]


def _unescape(word: str) -> str:
    """Make's rule: a space or a tab gets a backslash, and those just before it are doubled."""
    word = re.sub(r"(\\*)\1\\([ \t])", r"\1\2", word)
    return word.replace("\\#", "#").replace("$$", "$")


def _unpack(sources: Sources, root: Path) -> None:
    for folder in sources.include_dirs:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name, content in sources.files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:32]


def _cache_file(source: str, key: str) -> Path:
    """The source's name is there for people, and is cut to keep within a file name's limit.

    It is kept plain, since some libraries fail to read the list of a process's files otherwise.
    """
    stem = re.sub(r"[^\w.-]", "_", Path(source).stem[:48], flags=re.ASCII)
    return cache.folder() / f"{stem}-{key}"


@contextlib.contextmanager
def _creating(target: Path) -> Iterator[Path | None]:
    """Gives a file to fill, which then becomes `target`; or `None`, if `target` exists.

    The rename is what makes this safe. The lock only spares other processes the same work.
    """
    if target.exists():
        yield None
        return
    with contextlib.ExitStack() as stack:
        try:
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = stack.enter_context(open(f"{target}.lock", "wb"))
            drafts = stack.enter_context(tempfile.TemporaryDirectory(dir=target.parent))
        except OSError as error:
            raise CompileError(
                f"Cannot write to the kernel cache ({error}). "
                "Set SHMVEC_CACHE_DIR to a folder that you can write to."
            ) from error
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Closing would not release it if another thread has forked meanwhile.
            stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
        if target.exists():
            yield None
            return
        draft = Path(drafts, target.name)
        yield draft
        with open(draft, "rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
