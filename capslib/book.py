"""Find the book's sources, and build the site."""

import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from capslib.files import staged


def root() -> Path:
    """The folder with the book: this one if it is a checkout, or else the installed copy."""
    package = Path(__file__).parent
    places = (Path.cwd(), package / "_book", package.parent)
    marks = ("_toc.yml", "book/caps-set-point.ipynb")
    return next(place for place in places if all((place / mark).exists() for mark in marks))


def chapters() -> dict[str, Path]:
    """Each notebook, by its file name without the ending."""
    return {path.stem: path for path in sorted((root() / "book").glob("*.ipynb"))}


def build(out: Path) -> Path:
    """Run every chapter and build the site, with warnings as errors. Return its first page."""
    site = out / "html"
    if site.exists() and any(site.iterdir()) and not (site / ".buildinfo").exists():
        raise FileExistsError(
            f"{site} holds something other than a built book; choose another --out"
        )
    with staged(out) as stage, TemporaryDirectory() as scratch:
        launch = "from jupyter_book.cli.main import main; main()"
        options = ["--warningiserror", "--keep-going", "--path-output", scratch]
        command = [sys.executable, "-uc", launch, "build", str(root()), *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as job:
            log = job.stdout or ()
            # The log's last lines say that the site is in the scratch folder, so they are dropped.
            for line in takewhile(lambda line: "The HTML pages are in" not in line, log):
                print(line, end="", flush=True)
            job.communicate()
        if job.returncode:
            raise ChildProcessError("the book did not build; the cause is in the log above")
        shutil.move(Path(scratch, "_build", "html"), stage)
    return site / "index.html"
