"""Small additions to Sphinx, which ``_config.yml`` switches on."""

import re
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from myst_nb.core.render import MimeData, NbElementRenderer

from capslib.book import list_fonts
from capslib.book.sliders import MARK, PLOTLY, STILL


class Renderer(NbElementRenderer):
    """Gives a figure the alt text that the code which drew it wrote."""

    def render_image(self, data: MimeData) -> Any:
        images = super().render_image(data)
        if alt := data.output_metadata.get(data.mime_type, {}).get("alt"):
            images[0]["alt"] = alt
        return images

    def render_unhandled(self, data: MimeData) -> Any:
        """A moving figure's still is a PNG, and its form for JupyterLab is of no use here."""
        if data.mime_type == STILL:
            return self.render_image(replace(data, mime_type="image/png"))
        return [] if data.mime_type == PLOTLY else super().render_unhandled(data)


def copy_plotly(app: Any) -> str:
    """Put the one shared copy of the installed plotly's script in the site. Return its name."""
    script = Path(app.outdir, "_static", "plotly.min.js")
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_bytes((files("plotly") / "package_data" / script.name).read_bytes())
    return script.name


def add_plotly(app: Any, _page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    """Give plotly's script to a page with a moving figure."""
    if MARK in context.get("body", ""):
        app.add_js_file(copy_plotly(app), loading_method="defer")


def choose_scripts(app: Any, page: str, _template: str, context: dict[str, Any], _: Any) -> None:
    """Leave out Thebe, which the book does not use. Search results quote math, so need MathJax."""
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename} {s.attributes}"]
    if page == "search":
        app.add_js_file(app.config.mathjax_path, loading_method="defer")
        app.add_js_file("search.js")


def name_functions(*event: Any) -> tuple[str, str] | None:
    """In a signature, show a default that is a function by its name, which Sphinx can parse."""
    *_, signature, returns = event
    return (re.sub(r"<function (\w+)>", r"\1", signature), returns) if signature else None


def setup(app: Any) -> dict[str, Any]:
    """Rerun all chapters in each build, since Sphinx cannot tell when the library has changed."""
    app.connect("env-get-outdated", lambda app, env, *_: sorted(env.found_docs))
    app.connect("html-page-context", add_plotly)
    app.connect("html-page-context", choose_scripts)
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-signature", name_functions)
    list_fonts()
    return {"parallel_read_safe": True}
