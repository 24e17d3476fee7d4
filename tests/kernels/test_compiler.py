"""The compile cache: keyed by content, and safe for many processes at once."""

import ctypes
import os
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from shmvec.errors import CompileError
from shmvec.kernels.user import compiler

ANSWER = '__attribute__((visibility("default"))) int answer(void) { return VALUE; }\n'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHMVEC_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "odd #1 $name"
    (folder / "src").mkdir(parents=True)
    (folder / "value.h").write_text("#define VALUE 1\n")
    (folder / "src/main.c").write_text('#include "../value.h"\n' + ANSWER)
    return folder / "src/main.c"


@pytest.fixture
def links(tmp_path, monkeypatch):
    """Counts the compiler's runs that write a library."""
    log, script = tmp_path / "log", tmp_path / "logging-cc"
    script.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec cc "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("CC", str(script))
    return lambda: log.read_text().count("-shared")


def build(source, **options):
    return compiler.build(compiler.read_sources([source], **options))


def answer(source, **options):
    return ctypes.CDLL(str(build(source, **options))).answer()


def test_the_same_content_is_compiled_once_wherever_it_lies(source, links, tmp_path):
    shutil.copytree(source.parent.parent, tmp_path / "moved")
    assert build(source) == build(tmp_path / "moved/src/main.c")
    assert links() == 1


def test_a_changed_header_is_compiled_again_even_with_its_old_time(source):
    header = source.parent.parent / "value.h"
    assert answer(source) == 1
    before = header.stat()
    header.write_text("#define VALUE 2\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert answer(source) == 2


@pytest.mark.parametrize(
    ("name", "as_source"), [("libvalue.a", False), ("value.o", False), ("value.o", True)]
)
def test_a_changed_static_library_or_object_is_linked_again(source, tmp_path, name, as_source):
    source.write_text("int value(void);\n#define VALUE value()\n" + ANSWER)
    for value in (3, 4):
        (tmp_path / "value.c").write_text(f"int value(void) {{ return {value}; }}")
        make = "cc -fPIC -c value.c && ar rc libvalue.a value.o"
        subprocess.run(make, shell=True, cwd=tmp_path, check=True)
        if as_source:
            sources = compiler.read_sources([source, tmp_path / name])
        else:
            sources = compiler.read_sources([source], libraries=[tmp_path / name])
        assert ctypes.CDLL(str(compiler.build(sources))).answer() == value


def test_a_shared_library_is_found_again_at_load(source, tmp_path):
    source.write_text("int value(void);\n#define VALUE value()\n" + ANSWER)
    (tmp_path / "value.c").write_text("int value(void) { return 5; }")
    make = "cc -fPIC -shared -Wl,-soname,libfive.so value.c -o libfive.so"
    subprocess.run(make, shell=True, cwd=tmp_path, check=True)
    assert answer(source, libraries=[tmp_path / "libfive.so"]) == 5


ODD_NAMES = [
    "\u5b9f\u9a13\u3000\uff11",
    "my\u00a0envs\u2028\x85",
    "a\tb\nc\rd\x0be",
    "back\\slash \\ \\\\ \\#",
    "a:b,c;d%e'f\"g$$",
    "-O0",
    "@all",
    "=root",
    os.fsdecode(b"caf\xe9"),
    "long" * 62,
]


@pytest.mark.parametrize("name", ODD_NAMES, ids=lambda name: ascii(name[:12]))
def test_folders_and_files_may_have_any_name(name, tmp_path):
    sources, headers = tmp_path / name, tmp_path / f"{name}h"
    for folder in (sources, headers):
        folder.mkdir()
    (headers / "value.h").write_text("int value(void);\n#define VALUE value()\n")
    (sources / f"{name}.c").write_text('#include "value.h"\n' + ANSWER)
    (tmp_path / "value.c").write_text("int value(void) { return 6; }")
    read = compiler.read_sources([sources / f"{name}.c", tmp_path / "value.c"], [headers])
    assert set(read.files) == {f"{name}/{name}.c", f"{name}h/value.h", "value.c"}
    assert ctypes.CDLL(str(compiler.build(read))).answer() == 6


def test_libraries_may_lie_in_oddly_named_folders(source, tmp_path):
    source.write_text("int six(void), seven(void);\n#define VALUE six() * seven()\n" + ANSWER)
    (tmp_path / "six.c").write_text("int six(void) { return 6; }")
    (tmp_path / "seven.c").write_text("int seven(void) { return 7; }")
    make = (
        "mkdir ./-old a,b && cc -fPIC -c six.c -o ./-old/six.o && "
        "cc -fPIC -shared -Wl,-soname,libseven.so seven.c -o a,b/libseven.so"
    )
    subprocess.run(make, shell=True, cwd=tmp_path, check=True)
    assert answer(source, libraries=[tmp_path / "-old/six.o", tmp_path / "a,b/libseven.so"]) == 42


@pytest.mark.parametrize("name", ["main.C", "main.cpp", "main.cc", "main.c.txt", "main.h", "main"])
def test_a_source_that_is_not_named_as_c_is_refused_in_a_sentence(source, name):
    misnamed = source.with_name(name)
    misnamed.write_text("#include <shmvec/kernel.h>\n")
    for units in ([misnamed], [source, misnamed]):
        with pytest.raises(CompileError, match=rf"\A.*/{name} must end in a lower-case \.c\.\Z"):
            compiler.read_sources(units)


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_a_helper_may_be_in_cpp(source):
    source.write_text("int value(void);\n#define VALUE value()\n" + ANSWER)
    helper = source.with_name("helper.cpp")
    helper.write_text('extern "C" int value() { return static_cast<int>(8.5); }')
    assert ctypes.CDLL(str(compiler.build(compiler.read_sources([source, helper])))).answer() == 8


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("name", ["src/main.c", "value.h"])
def test_wide_text_is_refused_in_a_sentence(source, name, encoding):
    file = source.parent.parent / name
    file.write_text(file.read_text(), encoding)
    with pytest.raises(CompileError, match=rf"\ASave .*{file.name} as UTF-8.*\Z"):
        build(source)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_text_as_windows_saves_it_compiles(source, encoding):
    source.write_text(f"/* 20 °C */\n{source.read_text()}", encoding, newline="\r\n")
    assert answer(source) == 1


def test_processes_that_start_at_once_compile_once(source, links):
    with ProcessPoolExecutor(8, get_context("fork")) as pool:
        assert list(pool.map(answer, [source] * 8)) == [1] * 8
    assert links() == 1


def test_a_failed_build_leaves_nothing_to_load(source, cache):
    source.write_text("int value(void);\n#define VALUE value()\n" + ANSWER)
    for _ in range(2):
        with pytest.raises(CompileError, match=r"undefined.*value"):
            build(source)
    assert [path.suffix for path in cache.iterdir()] == [".lock"]


def test_a_cache_that_cannot_be_written_says_what_to_set(source, cache):
    cache.write_text("a file, not a folder")
    with pytest.raises(CompileError, match="SHMVEC_CACHE_DIR"):
        build(source)
