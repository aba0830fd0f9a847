"""The hardware and the software, in words."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from joblib import cpu_count

PACKAGES = ("numba", "jax", "stable-baselines3")


def processor() -> str:
    """The CPU's name. A virtual machine may give a vague one, so the model's numbers follow it."""
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", text, re.MULTILINE))
    if not {"model name", "cpu family", "model", "flags"} <= facts.keys():
        return platform.processor() or platform.machine()
    vectors = "AVX-512" if "avx512f" in facts["flags"] else "no AVX-512"
    return (
        f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']}, {vectors})"
    )


def describe() -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    software = f"{platform.system()}, Python {platform.python_version()}, {versions}"
    return f"{cpu_count()} cores of {processor()}, with {software}"
