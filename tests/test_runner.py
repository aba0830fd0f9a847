"""The from-scratch programs can be edited and run in a browser, with no other host to ask."""

# ruff: noqa: F811  (the fixtures are imported)

import re

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect
from references import from_scratch
from test_site import (  # noqa: F401
    DESK,
    OVERFLOW,
    PHONE,
    SITE,
    base,
    browser,
    inaccessible,
    tab,
    unavailable,
    visit,
)

from capslib.book import chapters

pytestmark = pytest.mark.built

PROGRAMS = {
    name: cell
    for name, path in chapters().items()
    for cell in nbformat.read(path, as_version=4).cells
    if "from-scratch" in cell.metadata.get("tags", ())
}
SMALL = 'print("<b>hi</b>")\nx_label = "t"\ncurves = {"<i>y</i>": {"a": ([0, 1], [2, 3])}}'
PATIENCE = 120_000


class Program:
    """A chapter's program, as a reader handles it."""

    def __init__(self, page):
        self.page, self.box = page, page.locator(".runner")
        self.editor, self.status = self.box.get_by_role("textbox"), self.box.get_by_role("status")
        self.printed, self.note = page.locator(".runner-printed"), page.locator(".runner-note")
        self.stored = page.locator(".tag_from-scratch > .cell_output")
        self.picture = page.locator(".tag_from-scratch + .cell img")

    def button(self, name):
        return self.box.get_by_role("button", name=name, exact=True)

    def write(self, source):
        self.editor.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(source)

    def run(self, source=None):
        """Return the last status."""
        if source:
            self.write(source)
        self.button("Run").click()
        expect(self.button("Run")).to_be_enabled(timeout=PATIENCE)
        return self.status.inner_text()


@pytest.fixture
def program(visit, tab):
    if not (SITE / "_static/runner/kit").exists():
        unavailable("this site was built without Python for the browser, which needs npm")
    yield lambda name="learning-on-line", size=DESK: Program(visit(f"book/{name}.html", size))
    if tab[0].url != "about:blank":  # which has no storage
        tab[0].evaluate("localStorage.clear()")


def test_each_method_has_its_program():
    wanted = "caps-derived adhdp-derived value-and-policy-iteration swing-up learning-on-line"
    assert PROGRAMS.keys() == set(wanted.split())


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_draws_what_it_does_natively(program, name):
    here = program(name)
    assert here.run() == "Finished"
    stored = "".join(output.get("text", "") for output in PROGRAMS[name].outputs)
    assert here.printed.inner_text().split()[:2] == stored.split()[:2]
    drawn = here.box.locator(".js-plotly-plot").evaluate_all("all => all.map(plot => plot.data)")
    for traces, lines in zip(drawn, from_scratch(name)["curves"].values(), strict=True):
        for trace, (_, y) in zip(traces, lines.values(), strict=True):
            # Only the start: learning can magnify the last bit of another machine's sine.
            start = np.array(trace["y"][:3], dtype=float)
            np.testing.assert_allclose(start, y[:3], rtol=1e-4, atol=1e-8)


def test_nothing_heavy_loads_until_run_and_reset_brings_all_back(program, tab):
    asked = []
    tab[0].on("request", lambda request: asked.append(request.url))
    here = program()
    expect(here.stored).to_be_visible()
    expect(here.picture).to_be_visible()
    here.write(SMALL)
    here.page.reload()
    expect(here.editor).to_contain_text("<b>hi</b>")
    assert not [url for url in asked if re.search("pyodide|numpy|plotly|worker", url)]

    assert here.run() == "Finished"
    assert any("pyodide" in url for url in asked)
    expect(here.printed).to_have_text("<b>hi</b>")
    expect(here.box.locator(".ytitle")).to_have_text("<i>y</i>")
    expect(here.stored).to_be_hidden()
    expect(here.picture).to_be_hidden()

    here.button("Reset").click()
    expect(here.picture).to_be_visible()
    expect(here.box.locator(".js-plotly-plot")).to_have_count(0)
    here.page.reload()
    expect(here.editor).to_contain_text("import numpy as np")


def test_mistakes_are_named_and_an_endless_loop_stops(program):
    here = program()
    assert here.run("a = 1\nb = a / 0").startswith("Error in line 2: ZeroDivisionError")
    expect(here.printed).to_contain_text("b = a / 0")
    assert here.run("print(a)").startswith("Error in line 1: NameError")
    assert here.run("curves = 3") == "Finished"
    expect(here.note).to_contain_text("Nothing is drawn")
    for body in ("pass", "print('again')"):
        here.write(f"print('again')\nwhile True: {body}")
        here.button("Run").click()
        expect(here.status).to_have_text("Running: again", timeout=PATIENCE)
        here.page.wait_for_timeout(500)
        here.button("Stop").click()
        expect(here.status).to_have_text("Stopped")
        expect(here.printed).to_contain_text("again")
    assert here.run(SMALL) == "Finished"


def test_a_failed_download_is_reported_and_can_be_tried_again(program):
    here = program()
    for file in ("**/*.whl", "**/*.wasm", "**/pyodide.mjs"):
        here.page.context.route(file, lambda route: route.abort())
        status = here.run(SMALL)
        here.page.context.unroute(file)
        assert status.startswith("Python could not run")
        expect(here.picture).to_be_visible()
    assert here.run() == "Finished"


def test_the_keyboard_is_enough_on_a_phone(program):
    here = program(size=PHONE)
    keys, address = here.page.keyboard, here.page.url
    here.editor.focus()
    for key in ("ArrowRight", "ArrowLeft", "Enter", "ArrowUp"):
        keys.press(key)
    keys.type("print(84 / 2)")
    for name in ("Run", "Stop", "Reset"):
        keys.press("Tab")
        expect(here.button(name)).to_be_focused()
        expect(here.button(name)).to_be_in_viewport()
    here.button("Run").press("Enter")
    expect(here.status).to_have_text("Finished", timeout=PATIENCE)
    expect(here.printed).to_contain_text("42.0")
    assert here.page.url == address
    here.page.add_style_tag(content="*, ::before, ::after { transition: none !important }")
    assert not [*here.page.evaluate(OVERFLOW), *inaccessible(here.page)]


def test_a_site_opened_as_a_file_shows_the_program_and_how_to_run_it(program, browser):
    with browser.new_page() as page:
        page.goto((SITE / "book/learning-on-line.html").resolve().as_uri(), timeout=PATIENCE)
        expect(page.get_by_text("python -m http.server")).to_be_visible()
        expect(page.locator(".tag_from-scratch > .cell_input")).to_be_visible()
