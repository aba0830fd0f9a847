"""Rerun a chapter with other parameters, checked first against its parameters cell."""

import ast
import json
import logging
import reprlib
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import nbformat
import papermill
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from capslib.book import chapters
from capslib.files import staged
from capslib.spelling import unknown

MAX_FILE_BYTES = 100_000
KINDS = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}


def defaults(chapter: Path) -> dict[str, Any]:
    """A chapter's parameters. Its cell holds only lines of the form ``name = literal``."""
    cells = nbformat.read(chapter, as_version=4).cells
    code = "\n".join(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ()))
    lines: Any = ast.parse(code).body
    return {line.targets[0].id: ast.literal_eval(line.value) for line in lines}


def _parse(text: str | bytes, origin: object) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or error
        raise ValueError(f"cannot read {origin}{place}: {problem}") from None


def _read_file(path: Path) -> dict[Any, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over {MAX_FILE_BYTES:,} bytes, too long for a parameter file")
    lines = (line.rstrip(b" \t\r") for line in content.split(b"\n"))  # YAML refuses stray tabs
    given = _parse(b"\n".join(lines), path)
    if not isinstance(given, dict | None):
        raise ValueError(f"{path} must hold lines of the form 'name: value'")
    return given or {}


def _like(name: str, value: Any, default: Any) -> Any:
    """The value, with the type of the default."""
    kind = type(default)
    if kind is list:
        if not isinstance(value, list) or not value:
            raise TypeError(f"{name} must be a list, such as {default}, not {reprlib.repr(value)}")
        return [_like(f"each entry of {name}", entry, default[0]) for entry in value]
    if kind in (int, float) and type(value) in (int, float):
        if abs(value) < 1e300 and (kind is float or value == int(value)):
            return kind(value)
    elif type(value) is kind:
        return value
    raise TypeError(f"{name} must be {KINDS[kind]}, such as {default!r}, not {reprlib.repr(value)}")


def parameters(chapter: Path, pairs: Iterable[Sequence[str]], file: Path | None) -> dict[str, Any]:
    """Read and check the parameters from a YAML file, then from pairs of name and text."""
    known = defaults(chapter)
    given = _read_file(file) if file else {}
    for name, text in pairs:
        given[name] = text if isinstance(known.get(name, ""), str) else _parse(text, f"-p {name}")
    for name in given:
        if name not in known:
            raise ValueError(unknown(f"chapter {chapter.stem} has no parameter", name, known))
    return {name: _like(name, value, known[name]) for name, value in given.items()}


def rerun(name: str, pairs: Iterable[Sequence[str]], file: Path | None, out: Path | None) -> Path:
    """Run a chapter and write the result as a new notebook. Return its path."""
    book = chapters()
    if name not in book:
        raise ValueError(unknown("there is no chapter", name, book))
    given = parameters(book[name], pairs, file)
    out = out or Path(f"{name}-rerun.ipynb")
    if out.suffix != ".ipynb" or out.is_dir():
        raise ValueError(f"--out must name a file that ends in .ipynb, not {out}")
    if out.exists() and any(map(out.samefile, book.values())):
        raise FileExistsError(f"{out} is a chapter of the book; choose another --out")
    if out.exists() and not _is_a_rerun(out):
        raise FileExistsError(f"{out} is not an earlier rerun, so it stays; choose another --out")
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with staged(out.parent) as stage:
        try:
            done = papermill.execute_notebook(
                book[name],
                None,
                given,
                progress_bar=sys.stderr.isatty(),
                extra_arguments=["--log-level=ERROR"],
            )
        except papermill.PapermillExecutionError as error:
            raise ValueError(f"chapter {name} stopped: {error.ename}: {error.evalue}") from None
        if any(cell.metadata.papermill.status != "completed" for cell in done.cells):
            raise KeyboardInterrupt  # papermill swallows it, and returns half a notebook
        nbformat.write(done, stage / out.name)
    return out


def _is_a_rerun(path: Path) -> bool:
    """Only papermill's own output may be replaced, and never a notebook that a reader wrote."""
    try:
        return "papermill" in json.loads(path.read_bytes())["metadata"]
    except (ValueError, LookupError, TypeError):
        return False
