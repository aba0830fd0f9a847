"""Build the site and the PDF."""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy from ruamel.yaml import YAML

from capslib.book import root
from capslib.book.staging import staged
lazy from capslib.book.executing import run_in_place
lazy from capslib.book.publishing import repository

PDF = "book.pdf"
# Debian's and Ubuntu's packages for the PDF, each with a file by which TeX shows that it is there.
LATEX = {
    "texlive-xetex": "xltxtra.sty",
    "texlive-latex-extra": "tabulary.sty",
    "texlive-fonts-recommended": "rsfs10.tfm",
    "fonts-freefont-otf": "FreeSerif.otf",
    "fonts-dejavu-core": "DejaVuSansMono.ttf",
    "tex-gyre": "tgtermes.sty",
    "lmodern": "lmodern.sty",
}


def missing_latex() -> list[str]:
    """The Debian packages that the PDF needs and that this machine seems to lack."""
    missing = [] if shutil.which("latexmk") else ["latexmk"]
    if not (shutil.which("xelatex") and shutil.which("kpsewhich")):
        return [*missing, *LATEX]
    found = subprocess.run(["kpsewhich", *LATEX.values()], capture_output=True, text=True).stdout
    return missing + [package for package, file in LATEX.items() if file not in found]


def _sphinx(source: Path, scratch: Path, builder: str, **settings: Any) -> Path:
    """Run one builder on chapters that have their outputs. Return what it wrote."""
    config = YAML(typ="safe").load(source / "_config.yml")
    config["sphinx"]["config"].update(settings, nb_execution_mode="off")
    changed = scratch / f"{builder}.yml"
    changed.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")  # JSON is YAML
    launch = "from jupyter_book.cli.main import main; main()"
    options = ["--warningiserror", "--keep-going", "--builder", builder, "--config", str(changed)]
    options += ["--path-output", str(scratch / builder)]
    command = [sys.executable, "-uc", launch, "build", str(source), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as job:
        log = job.stdout or ()
        # The log's last lines say that the result is in the scratch folder, so they are dropped.
        for line in takewhile(lambda line: not re.search("The (HTML|LaTeX) .* are in", line), log):
            print(line, end="", flush=True)
        job.communicate()
    if job.returncode:
        raise ChildProcessError("the book did not build; the cause is in the log above")
    return scratch / builder / "_build" / builder


def typeset(tex: Path) -> Path:
    """Make a PDF from a LaTeX file. A character that the fonts lack is an error, not a gap."""
    print("typesetting the PDF", flush=True)
    command = ["latexmk", "-norc", "-xelatex", "-interaction=nonstopmode", "-halt-on-error"]
    done = subprocess.run(
        [*command, tex.name],
        cwd=tex.parent,
        env=os.environ | {"max_print_line": "1000"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        error = re.search(r"^! .*(\n.*){0,8}", done.stdout, re.MULTILINE)
        print(error[0] if error else done.stdout[-2000:] + done.stderr, flush=True)
        raise ChildProcessError("LaTeX could not typeset the book; the cause is in the log above")
    log = tex.with_suffix(".log").read_text(encoding="utf-8", errors="replace")
    if lost := sorted(set(re.findall(r"Missing character: There is no (.+?) in font", log))):
        raise ChildProcessError(f"the PDF's fonts lack {', '.join(lost)}; write it another way")
    for excess, line in re.findall(r"Overfull .hbox \((\d+)\.\d+pt too wide\)\D*(\d+)", log):
        if int(excess) > 20:
            text = tex.read_text(encoding="utf-8").splitlines()[max(int(line) - 3, 0) : int(line)]
            print(f"{excess} pt too wide for the page: {' '.join(text)[-200:]}", flush=True)
    return tex.with_suffix(".pdf")


def _with_new_outputs(source: Path) -> Path:
    """Copy the book's sources, and run the chapters in the copy."""
    # Contents alone are copied, since an installed book may be read-only.
    for file in (*root().glob("_*.yml"), *(root() / "book").rglob("*")):
        if file.is_file():
            (copy := source / file.relative_to(root())).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    run_in_place((source / "book").glob("*.ipynb"))
    return source


def _print_edition(source: Path, scratch: Path) -> Path:
    return typeset(_sphinx(source, scratch, "latex") / "book.tex")


def build(out: Path, pdf: bool = False) -> Path:
    """Run every chapter once and build the site, with warnings as errors. Return its first page.

    With ``pdf``, also write ``book.pdf`` beside the site, and a copy in it for readers to download.
    """
    if pdf and (missing := missing_latex()):
        raise FileNotFoundError(
            f"the PDF needs LaTeX; on Debian or Ubuntu, run: apt-get install {' '.join(missing)}"
        )
    repository()
    site = out / "html"
    if site.exists() and any(site.iterdir()) and not (site / "book/caps-set-point.html").exists():
        raise FileExistsError(
            f"{site} holds something other than a built book; choose another --out"
        )
    if pdf and (out / PDF).is_dir():
        raise FileExistsError(f"{out / PDF} is in the way of the output; move it")
    with staged(out) as stage, TemporaryDirectory() as scratch:
        source = _with_new_outputs(Path(scratch, "source"))
        built = _sphinx(source, Path(scratch), "html", capslib_pdf=PDF if pdf else "")
        if pdf:
            shutil.copy(_print_edition(source, Path(scratch)), stage / PDF)
            shutil.copy(stage / PDF, built)
        shutil.move(built, stage)
    return site / "index.html"
