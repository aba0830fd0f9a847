"""Write each student's notebook in book/labs from the solved one in book/labs/solved."""

from pathlib import Path

import nbformat
from nbgrader.preprocessors import ClearSolutions

LABS = Path(__file__).parents[1] / "book" / "labs"


def student_version(solved: Path) -> str:
    """The notebook's text, with a blank in place of each solution."""
    clear = ClearSolutions(enforce_metadata=False, text_stub="*Your answer:*")
    notebook, _ = clear.preprocess(nbformat.read(solved, as_version=4), {"language": "python"})
    return nbformat.writes(notebook) + "\n"


if __name__ == "__main__":
    for path in sorted((LABS / "solved").glob("*.ipynb")):
        (LABS / path.name).write_text(student_version(path), encoding="utf-8", newline="\n")
