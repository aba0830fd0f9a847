"""All that only builds the book or draws for its chapters; here, where its sources are."""

from pathlib import Path


def root() -> Path:
    """The folder with the book: this one if it is a checkout, or else the installed copy."""
    package = Path(__file__).parents[1]
    places = (Path.cwd(), package / "_book", package.parent)
    marks = ("_toc.yml", "book/caps-set-point.ipynb")
    return next(place for place in places if all((place / mark).exists() for mark in marks))


def chapters() -> dict[str, Path]:
    """Each notebook, by its file name without the ending."""
    return {path.stem: path for path in sorted((root() / "book").glob("*.ipynb"))}


def list_fonts() -> None:
    """Have Matplotlib find its folder and list its fonts now, or a chapter may show it doing so."""
    import matplotlib.font_manager  # noqa: F401
