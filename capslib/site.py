"""Two small additions to Sphinx, which ``_config.yml`` switches on."""

from contextlib import ExitStack
from typing import Any

from myst_nb.core.render import MimeData, NbElementRenderer

from capslib.papers.claims import sharing_studies


class Renderer(NbElementRenderer):
    """Gives a figure the alt text that the code which drew it wrote."""

    def render_image(self, data: MimeData) -> Any:
        images = super().render_image(data)
        if alt := data.output_metadata.get(data.mime_type, {}).get("alt"):
            images[0]["alt"] = alt
        return images


def setup(app: Any) -> dict[str, Any]:
    """Rerun all chapters in each build, since Sphinx cannot tell when the library has changed."""
    app.connect("env-get-outdated", lambda app, env, *_: sorted(env.found_docs))
    during_build = ExitStack()
    during_build.enter_context(sharing_studies())
    app.connect("build-finished", lambda *_: during_build.close())
    return {"parallel_read_safe": True}
