"""Runs clang-tidy on the C++ sources in the folders or files that are named, or on all of them.

Each source is checked alone, though the build joins them, so each must include what it uses. ccache
remembers the passes: it takes tidy_as_compiler.sh for a compiler, whose object says "no findings".
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
WRAPPER = ROOT / "scripts/tidy_as_compiler.sh"


def flags_by_source() -> dict[Path, list[str]]:
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_bytes()):
        _compiler, *words = shlex.split(entry["command"])
        unit = Path(entry["file"])
        is_joined = unit.parent.name == "Unity"
        sources = re.findall(r'#include "(.*)"', unit.read_text()) if is_joined else [unit]
        flags |= {Path(source).resolve(): words[: words.index("-o")] for source in sources}
    return flags


def cache_settings() -> dict[str, str]:
    version = subprocess.check_output(["clang-tidy-22", "--version"]).partition(b"Host CPU")[0]
    rules = version + (ROOT / ".clang-tidy").read_bytes() + WRAPPER.read_bytes()
    return {
        "CCACHE_BASEDIR": str(ROOT),
        "CCACHE_COMPILERTYPE": "clang",
        "CCACHE_COMPILERCHECK": f"string:{hashlib.sha256(rules).hexdigest()}",
        "CCACHE_DIRECT": "1",
        "CCACHE_DEPEND": "1",  # the key is the files as they are, comments and macros too
    }


def main(folders: list[str]) -> int:
    selection = ["--error-unmatch", "--", *folders] if folders else []
    listed = subprocess.check_output(["git", "ls-files", *selection], cwd=ROOT, text=True)
    sources = [ROOT / name for name in listed.splitlines() if name.endswith(".cpp")]
    flags = flags_by_source()
    if strays := [str(source) for source in sources if source not in flags]:
        sys.exit(f"error: no target of build/ compiles {', '.join(strays)}")
    environment = os.environ | cache_settings()

    def passes(source: Path) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            outputs = ["-MD", "-MF", f"{scratch}/inputs.d", "-o", f"{scratch}/verdict.o"]
            command = ["ccache", str(WRAPPER), *flags[source], *outputs, "-c", str(source)]
            return subprocess.run(command, cwd=BUILD, env=environment).returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(passes, sources)).count(False) > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
