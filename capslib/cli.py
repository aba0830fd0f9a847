"""The ``capslib`` command."""

import argparse
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

lazy from capslib.book.building import PDF, build
lazy from capslib.book.reproducing import reproduce
lazy from capslib.book.rerun import rerun


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="capslib", description="Reproduce two papers on learning control, and build the book."
    )
    parser.add_argument("--version", action="version", version=version("capslib"))
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str, out: str | None, out_about: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about)
        sub.add_argument("--out", type=Path, default=out, metavar="PATH", help=out_about)
        return sub

    command(
        "reproduce",
        "write both papers' figures, the trial counts and the verdicts",
        "results",
        "the folder to write into (default: results)",
    )
    build = command(
        "build",
        "run every chapter and build the site",
        "_build",
        "the site is PATH/html (default: _build)",
    )
    build.add_argument("--pdf", action="store_true", help="also write PATH/book.pdf; needs LaTeX")
    run = command(
        "run",
        "rerun one chapter with other parameters",
        None,
        "the notebook to write (default: CHAPTER-rerun.ipynb)",
    )
    run.add_argument("chapter", help="a notebook's name, such as caps-set-point")
    run.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter; this wins over the file",
    )
    run.add_argument("-f", type=Path, metavar="FILE.yaml", help="read parameters from a file")
    # Left alone, argparse takes a value such as -1e-3 for an option.
    run._negative_number_matcher = re.compile(r"-\.?\d")
    return parser


def _dispatch(args: argparse.Namespace) -> Path | str:
    if args.command == "reproduce":
        return reproduce(args.out)
    if not all(map(find_spec, ("jupyter_book", "papermill", "ruamel"))):
        raise ValueError('this needs the book\'s tools; in a checkout, run: pip install ".[book]"')
    if args.command == "build":
        page = build(args.out, args.pdf)
        return f"{page} and {args.out / PDF}" if args.pdf else page
    return rerun(args.chapter, args.p, args.f, args.out)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = _parser().parse_args(argv)
    try:
        print(f"wrote {_dispatch(args)}")
    except (ValueError, TypeError, OSError) as error:
        print(f"capslib: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("capslib: interrupted", file=sys.stderr)
        return 130
    return 0
