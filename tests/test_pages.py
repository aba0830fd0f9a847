"""The code on each chapter's page is complete, and the chapter reads well in JupyterLab."""

import ast
import os
import re
import shutil
import subprocess
import symtable
import sys
import time
from importlib.util import find_spec

import nbformat
import pytest
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect, sync_playwright

from capslib.book import chapters

# The first cell of a chapter with equations, tagged remove-cell. Without it, JupyterLab gives each
# equation a number of its own.
NUMBERING = "---\nnumbering: {equation: false}\n\n---"
MOVING = """
import capslib as cl
from capslib.book.sliders import Slider
Slider(cl.simulate(cl.CAPS(), cl.SetPoint()).animate(steps=20), "run")
"""


def cells(name):
    return nbformat.read(chapters()[name], as_version=4).cells


def reads(scope):
    symbols = [s for s in scope.get_symbols() if not s.is_comp_iter()]
    names = {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}
    return names.union(*map(reads, scope.get_children()))


def unseen(cells):
    """The names that shown code takes from code which the page leaves out."""
    hidden = set()
    for cell in (cell for cell in cells if cell.cell_type == "code"):
        removed = {"remove-cell", "remove-input"} & set(cell.metadata.get("tags", ()))
        for statement in ast.parse(cell.source).body:
            scope = symtable.symtable(ast.unparse(statement), "cell", "exec")
            symbols = [s for s in scope.get_symbols() if not s.is_comp_iter()]
            made = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
            own = made if hasattr(statement, "body") else set()  # such as a loop's variable
            if not removed:
                yield from (reads(scope) - own) & hidden
            hidden = hidden | made if removed else hidden - made


@pytest.mark.parametrize("name", chapters())
def test_shown_code_needs_no_removed_cell(name):
    assert not set(unseen(cells(name))), "tag the cell that defines these hide-input"


def test_a_value_that_a_removed_cell_replaces_is_noticed():
    removed = new_code_cell("a = b = 2", metadata={"tags": ["remove-input"]})
    shown = new_code_cell("b = 3\ndef f(): return a + b")
    assert set(unseen([new_code_cell("a = 1"), removed, shown])) == {"a"}


@pytest.mark.parametrize("name", chapters())
def test_a_chapter_turns_off_jupyterlabs_equation_numbers(name):
    first, *_ = chapter = cells(name)
    if any("$$" in cell.source for cell in chapter):
        assert (first.source, first.metadata.get("tags")) == (NUMBERING, ["remove-cell"])


@pytest.mark.parametrize("name", chapters())
def test_each_solution_is_under_a_collapsed_heading(name):
    folded = False
    for cell in (cell for cell in cells(name) if cell.cell_type == "markdown"):
        if re.search("^#+ ", cell.source, re.MULTILINE):
            folded = cell.metadata.get("jp-MarkdownHeadingCollapsed")
            assert "{solution" not in cell.source
        assert folded or "{solution" not in cell.source
        assert "{exercise}" not in cell.source or cell.source.startswith("### ")


@pytest.fixture
def lab(tmp_path):
    """A browser's tab, and a JupyterLab that serves ``tmp_path``."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and find_spec("jupyterlab_myst")):
        why = "this test needs chromium on PATH, and the lab extra"
        (pytest.fail if os.environ.get("CAPSLIB_NO_SKIP") else pytest.skip)(why)
    folders = ("JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_WORKSPACES")
    environment = os.environ | {f"{folder}_DIR": str(tmp_path / "own") for folder in folders}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--port=0", "--expose-app-in-browser", "--LabApp.news_url=None"]
    command += ["--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while not (launcher := list((tmp_path / "own").glob("jpserver-*-open.html"))):
                assert server.poll() is None
                time.sleep(0.2)
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=chromium)
                page = browser.new_page(viewport={"width": 1280, "height": 2400})
                page.set_default_timeout(90_000)
                page.goto(launcher[0].as_uri())
                page.locator(".jp-Launcher").wait_for()
                yield page
        finally:
            server.terminate()


@pytest.mark.built
def test_jupyterlab_shows_one_number_a_live_figure_and_no_answer(lab, tmp_path):
    notebook = nbformat.read(chapters()["cart-pole"], as_version=4)
    first, *rest = notebook.cells
    equation = nbformat.v4.new_markdown_cell("$$\nx = 1 \\tag{16}\n$$")
    notebook.cells = [first, equation, new_code_cell(MOVING), *rest[-8:]]
    nbformat.write(notebook, tmp_path / "chapter.ipynb")
    lab.get_by_text("chapter.ipynb").dblclick()

    shown = lab.locator(".jp-Notebook")
    expect(shown.get_by_text("midpoint method", exact=True)).to_be_visible(timeout=90_000)
    assert set(re.findall(r"\(\d+\)", shown.inner_text())) == {"(16)"}
    expect(shown.get_by_text("measured order: 2")).to_be_hidden()

    lab.get_by_text("| Idle").wait_for()
    shown.get_by_text("capslib.book.sliders").click()
    lab.keyboard.press("Control+Enter")
    expect(shown.locator(".slider-container")).to_be_visible(timeout=90_000)

    shown.get_by_text("cells hidden").last.click()
    expect(shown.get_by_text("measured order: 2")).to_be_visible(timeout=30_000)
