"""Copy the front page's stored picture to where the README can show it."""

import base64
from pathlib import Path

import nbformat

BOOK = Path(__file__).parent.parent / "book"

cells = nbformat.read(BOOK / "index.ipynb", as_version=4).cells
bundles = (output.get("data", {}) for cell in cells for output in cell.get("outputs", ()))
picture = next(bundle["image/png"] for bundle in bundles if "image/png" in bundle)
(BOOK / "_static" / "front.png").write_bytes(base64.b64decode(picture))
