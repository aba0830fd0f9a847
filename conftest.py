"""Checks that hold for the tests and for nbval alike."""

import json
from contextlib import ExitStack

import pytest

from capslib.papers.claims import sharing_studies


def pytest_configure(config):
    if config.getoption("nbval") and not hasattr(config, "workerinput"):
        session = ExitStack()
        session.enter_context(sharing_studies())
        config.add_cleanup(session.close)


def pytest_collect_file(file_path):
    """nbval has nothing to compare in a cell that never ran, and would pass it."""
    if file_path.suffix == ".ipynb":
        cells = json.loads(file_path.read_bytes())["cells"]
        if any(cell["cell_type"] == "code" and not cell["execution_count"] for cell in cells):
            raise pytest.UsageError(f"{file_path.name} is stored unexecuted; run: make refresh")
