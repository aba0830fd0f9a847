"""What the chapters use to show measured sentences, tables and the library's source."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

import pandas as pd
from IPython.display import Markdown, display


def say(text: str) -> None:
    """Show Markdown. A sentence with a measured number is made here, so a rerun keeps it true."""
    display(Markdown(inspect.cleandoc(text)))


def show(table: pd.DataFrame) -> None:
    """Show a whole table, without its index. Format the numbers first: they appear as they are."""
    cells = table.map(lambda cell: str(cell).replace("|", "\\|"))
    display(Markdown(cells.to_markdown(index=False, disable_numparse=True)))


def source(*functions: Callable[..., Any]) -> None:
    """Show functions as they stand in the library."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    display(Markdown(f"```python\n{code}```"))
