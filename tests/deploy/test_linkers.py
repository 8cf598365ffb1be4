"""The Makefile links with LLD, but pip and a plain CMake build take the system's linker."""

import re

import pytest
from commands import BUILD

from projects import shell


@pytest.mark.parametrize("target", ["tenon", "tenon-run", "tenon_compiler", "tenon_python"])
def test_gnu_ld_links_what_is_installed(target, tmp_path):
    commands = shell("ninja", "-C", BUILD, "-t", "commands", target).splitlines()
    link = [command for command in commands if " -o " in command][-1].split("&&")[1]
    link = re.sub(r"--ld-path=\S+", "", link)
    output = tmp_path / target
    shell("env", "-C", BUILD, "sh", "-c", f"{link} -fuse-ld=bfd -o '{output}'")
    # A shared library links even if an archive came too early to supply a symbol.
    undefined = shell("nm", "--dynamic", "--demangle", output)
    assert not re.findall(r" U (?:LLVM|llvm::|lld::|tenon).*", undefined)
