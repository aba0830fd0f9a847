"""Rerun a chapter with other parameters, checked first against its parameters cell."""

import ast
import hashlib
import json
import logging
import re
import reprlib
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError

from capslib.book import chapters
from capslib.book.executing import OwnKernel
from capslib.book.staging import staged
from capslib.spelling import unknown

MAX_FILE_BYTES = 100_000
SEAL = "capslib_sha256"  # in a rerun's metadata: the digest of all the rest
KINDS = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}


def defaults(chapter: Path) -> dict[str, Any]:
    """A chapter's parameters. Its cell holds only lines of the form ``name = literal``."""
    cells = nbformat.read(chapter, as_version=4).cells
    code = "\n".join(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ()))
    lines: Any = ast.parse(code).body
    return {line.targets[0].id: ast.literal_eval(line.value) for line in lines}


class _Unambiguous(SafeConstructor):
    """Refuses a list in which a comma may be part of a number, as in [1,000] or [0,5, 1,5]."""

    def construct_sequence(self, node: Any, deep: bool = False) -> Any:
        pairs = list(pairwise(node.value))
        tight = [(a, b) for a, b in pairs if a.end_mark.index + 1 == b.start_mark.index]
        for a, b in tight:
            text = f"{a.value},{b.value}" if a.id == b.id == "scalar" else ""
            grouped = re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}(\.\d*)?|.*\d,0\d+", text)
            if grouped or (len(tight) < len(pairs) and re.search(r"\d,\d", text)):
                fix = "write numbers as in 1000 or 0.5, with a space after each comma between them"
                problem = f"{text} may be one number or two; {fix}"
                raise ConstructorError(problem=problem, problem_mark=a.start_mark)
        return super().construct_sequence(node, deep)


def _parse(text: str | bytes, origin: object) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Unambiguous
    try:
        return yaml.load(text)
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
    _protect(out)
    with staged(out.parent) as stage:
        done = _execute(book[name], given)
        done.metadata[SEAL] = _digest(json.loads(nbformat.writes(done)))
        nbformat.write(done, stage / out.name)
        _protect(out)  # it may have been saved during the run
    return out


def _execute(chapter: Path, given: dict[str, Any]) -> Any:
    logging.getLogger("papermill").setLevel(logging.ERROR)
    # Papermill reads a path as a template and stores it as text, so it gets a bare file name.
    with TemporaryDirectory() as empty, chdir(empty):
        try:
            done = papermill.execute_notebook(
                shutil.copyfile(chapter, "chapter.ipynb"),
                None,
                given,
                progress_bar=sys.stderr.isatty(),
                kernel_manager_class=OwnKernel,
            )
        except papermill.PapermillExecutionError as error:
            cause = f"{error.ename}: {error.evalue}"
            raise ValueError(f"chapter {chapter.stem} stopped: {cause}") from None
        except RuntimeError as error:  # a dead kernel
            raise ChildProcessError(f"chapter {chapter.stem} stopped: {error}") from None
    if any(cell.metadata.papermill.status != "completed" for cell in done.cells):
        raise KeyboardInterrupt  # papermill swallows it, and returns half a notebook
    return done


def _digest(notebook: Any) -> str:
    return hashlib.sha256(json.dumps(notebook, sort_keys=True).encode()).hexdigest()


def _protect(path: Path) -> None:
    """Refuse any file but a rerun that still matches the seal that it was written with."""
    try:
        notebook = json.loads(path.read_bytes())
        untouched = notebook["metadata"].pop(SEAL) == _digest(notebook)
    except FileNotFoundError:
        return
    except ValueError, LookupError, TypeError, AttributeError:
        untouched = False
    if not untouched:
        raise FileExistsError(f"{path} is not an untouched rerun, so it stays; use another --out")
