"""The commands and queries of the manual, as it prints them."""

from __future__ import annotations

import re

from sim import paths


def blocks(page: str, language: str, heading: str = "") -> list[str]:
    """The blocks of code of a page, or only those below the heading that starts so."""
    text = (paths.SOURCE / "docs" / page).read_text()
    if heading:
        (text,) = (part for part in text.split("\n## ") if part.startswith(heading))
    return re.findall(f"(?s)```{language}\n(.*?)```", text)


def recipe(heading: str, language: str) -> list[str]:
    """The blocks of code below the heading that starts so, for scripts on the PATH
    and RRD files in $rrd."""
    installed = r"sudo |/usr/share/collectd-intel-gpu/(?=rrd-)"
    return [
        re.sub(installed, "", block).replace("/var/lib/collectd/rrd", '"$rrd"')
        for block in blocks("recipes.md", language, heading)
    ]


def installation() -> list[str]:
    """The README's lines that build, install, enable and check the package."""
    readme = (paths.SOURCE / "README.md").read_text()
    (block,) = re.findall(r"(?s)To install it[^`]*```sh\n(.*?)```", readme)
    return str(block).splitlines()


def command_alone() -> tuple[list[str], list[str]]:
    """The lines that build and install the command: as a package, and from source."""
    package, source = blocks("install.md", "sh", "The command alone")
    return package.splitlines(), source.splitlines()


def prolog() -> str:
    manual = (paths.SOURCE / "docs/troubleshooting.md").read_text()
    (block,) = re.findall(r"(?s)In a Slurm prolog.*?```sh\n(.*?)```", manual)
    return str(block)


def epilog() -> str:
    """A whole script, which writes to the system's log with the tag gpu-usage."""
    (block,) = (b for b in recipe("What did this job", "sh") if b.startswith("#!"))
    return block
