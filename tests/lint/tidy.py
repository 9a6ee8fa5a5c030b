"""Runs clang-tidy on every file of a build, or on those whose path holds one of the given words.

    tidy.py BUILD [WORD...]

The build is GCC's, so its commands are adapted for Clang, which gets a precompiled libtorch header of its own.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIG = Path(__file__).resolve().parents[2] / ".clang-tidy"


def adapt(entry):
    """Returns Clang's flags for a compile command, and the header that it precompiles, if any."""
    compiler, *words = shlex.split(entry["command"])
    prefix = Path(compiler).parent.parent
    flags = [
        "--no-default-config",
        "--target=x86_64-conda-linux-gnu",
        f"--gcc-toolchain={prefix}",
        f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot",
    ]
    header = None
    words = iter(words)
    for word in words:
        if word in ("-o", "-c", "-x"):
            next(words)
        elif word == "-include":
            header = next(words)
            # The other one is small, and doing without it shows a missing include.
            header = header if "mri_device" in header else None
        elif not word.startswith(("-W", "-fpch", "-O", "--param")):
            flags.append(word)
    return flags, header


def main():
    build, *wanted = sys.argv[1:]
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    precompiled = Path(build, "tidy.pch").resolve()
    jobs = [
        (entry["file"], *adapt(entry))
        for entry in entries
        if entry["file"].endswith(".cpp") and any(word in entry["file"] for word in wanted or [""])
        # nanobind's sources cannot be changed.
        if "/site-packages/" not in entry["file"]
    ]
    for flags, header in [job[1:] for job in jobs if job[2]][:1]:
        options = ["-w", "-x", "c++-header", "-fpch-instantiate-templates", header, "-o", precompiled]
        subprocess.run(["clang++", *flags, *options], check=True)

    def check(job):
        file, flags, header = job
        extra = ["-include-pch", precompiled] if header else []
        done = subprocess.run(
            ["clang-tidy", "--quiet", f"--config-file={CONFIG}", file, "--", *flags, *extra],
            capture_output=True,
            text=True,
        )
        if done.returncode:
            print(done.stdout + done.stderr, flush=True)
        return done.returncode != 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = sum(pool.map(check, jobs))
    print(f"clang-tidy: {len(jobs)} files checked, {failures} with findings")
    return int(failures > 0 or not jobs)


if __name__ == "__main__":
    sys.exit(main())
