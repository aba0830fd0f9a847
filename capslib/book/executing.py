"""Run chapters side by side, each in its own kernel."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
from joblib import Parallel, cpu_count, delayed
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from capslib.book import list_fonts

MAX_KERNELS = 4  # each may take half a gigabyte


class OwnKernel(AsyncKernelManager):
    """A quiet kernel of this very Python, whichever kernels Jupyter has registered."""

    def __init__(self, **settings: Any) -> None:
        list_fonts()
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **settings)

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        return [*super().format_kernel_cmd(extra_arguments), "--log-level=CRITICAL"]


def _run(chapter: Path, environment: dict[str, str]) -> str:
    notebook, start = nbformat.read(chapter, as_version=4), time.perf_counter()
    client = NotebookClient(
        notebook, record_timing=False, coalesce_streams=True, kernel_manager_class=OwnKernel
    )
    try:
        with TemporaryDirectory() as empty:
            client.execute(cwd=empty, env=environment)
    except (CellExecutionError, RuntimeError) as error:  # the second is a dead kernel
        print(error, flush=True)
        raise ChildProcessError(f"chapter {chapter.stem} stopped; the cause is above") from None
    nbformat.write(notebook, chapter)
    return f"ran {chapter.stem} in {time.perf_counter() - start:.0f} s"


def _place(chapter: Path) -> tuple[bool, bool, Path]:
    """The front page does Liu's slow studies, so it goes first, and pages that share them last."""
    shares = any(name in chapter.read_bytes() for name in (b"liu.CLAIMS", b"judge_all"))
    return chapter.stem != "index", shares, chapter


def run_in_place(chapters: Iterable[Path]) -> None:
    """Give each notebook new outputs. The first that fails stops the others."""
    ordered = sorted(chapters, key=_place)
    pool = Parallel(min(cpu_count(), MAX_KERNELS), batch_size=1, return_as="generator_unordered")
    # The kernels fill the cores already, and threads that wait for a core only spin.
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    for line in pool(delayed(_run)(chapter, environment) for chapter in ordered):
        print(line, flush=True)
