"""Write output so that a command that fails leaves earlier output as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Give an empty folder to write in. On success, each thing in it replaces its namesake."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".capslib-", dir=folder) as scratch:
        stage = Path(scratch, "new")
        stage.mkdir()
        yield stage
        for new in sorted(stage.iterdir()):
            old = folder / new.name
            if new.is_dir() and old.is_dir():
                old.rename(Path(scratch, f"old-{new.name}"))
            new.replace(old)
