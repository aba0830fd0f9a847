"""Two small additions to Sphinx, which ``_config.yml`` switches on."""

from typing import Any

from myst_nb.core.render import MimeData, NbElementRenderer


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
    return {"parallel_read_safe": True}
