"""Checks that hold for the tests and for nbval alike."""

import json

import pytest

from capslib.book import list_fonts

list_fonts()


def stores_no_output(cell):
    """A moving figure is too large to keep: nbstripout drops it, and nbval only runs its cell."""
    about = cell["metadata"]
    return about.get("keep_output") is False and "nbval-ignore-output" in about.get("tags", ())


def pytest_collect_file(file_path):
    """nbval has nothing to compare in a cell that never ran, and would pass it."""
    if file_path.suffix == ".ipynb":
        cells = json.loads(file_path.read_bytes())["cells"]
        code = [cell for cell in cells if cell["cell_type"] == "code"]
        if not all(cell["execution_count"] or stores_no_output(cell) for cell in code):
            raise pytest.UsageError(f"{file_path.name} is stored unexecuted; run: make refresh")
