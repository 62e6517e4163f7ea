"""The structure that docs/contributing.md describes."""

import re
import subprocess

from sim import paths

SRC = paths.SOURCE / "src"
# A folder may include itself and the rows above it.
LAYERS = [
    {"base"},
    {"linux"},
    {"device"},
    {"model"},
    {"counters", "ledger"},
    {"sources"},
    {"collect"},
    {"collectd", "sampler", "setup"},
    {"selftest"},
    {"cli"},
]
ROW = {folder: row for row, folders in enumerate(LAYERS) for folder in folders}
FOR_ALL_SOURCES = {"sources/source.h", "sources/reports.h"}


def includes():
    """Each file below src/, and each header of ours that it includes."""
    for file in SRC.rglob("*.[ch]"):
        for header in re.findall(
            r'(?m)^\s*#\s*include\s*["<](.*?)[">]', file.read_text()
        ):
            for found in (file.parent / header, SRC / header):
                if found.is_file():
                    yield file.relative_to(SRC), found.resolve().relative_to(SRC)
                    break


def test_a_folder_includes_only_those_above_it():
    assert {path.name for path in SRC.iterdir() if path.is_dir()} == set(ROW)
    pairs = list(includes())
    assert len(pairs) > 300
    assert not [
        f"{file} includes {header}"
        for file, header in pairs
        if file.parts[0] != header.parts[0]
        and ROW[header.parts[0]] >= ROW[file.parts[0]]
    ]


def test_no_source_includes_another():
    inside = [pair for pair in includes() if {p.parts[0] for p in pair} == {"sources"}]
    assert len(inside) > 12
    assert not [
        f"{file} includes {header}"
        for file, header in inside
        if str(header) not in FOR_ALL_SOURCES and file.parts[1] != header.parts[1]
    ]


def test_all_headers_compile_together():
    make = ["make", "-s", "-C", paths.BUILD, "lint-flags"]
    flags = subprocess.check_output(make, text=True).splitlines()[-1]
    headers = sorted(SRC.rglob("*.h"))
    assert len(headers) > 80
    for order in (headers, headers[::-1]):
        text = "".join(f'#include "{header}"\n' for header in order)
        command = f"cc {flags} -I{SRC} -I. -Werror -fsyntax-only -x c -"
        result = subprocess.run(
            command,
            shell=True,
            cwd=paths.BUILD,
            input=text,
            text=True,
            capture_output=True,
        )
        assert result.returncode == 0, result.stderr
