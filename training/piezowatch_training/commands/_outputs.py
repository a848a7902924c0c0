"""Files that a command will write: a wrong name is found before the work, not after it."""

from collections.abc import Iterable
from pathlib import Path

import click

from piezowatch.errors import InputError

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
PICTURES = (".png", ".svg", ".pdf")


def prepare_outputs(files: Iterable[Path | None], pictures: Iterable[Path | None] = ()) -> None:
    """Check the pictures' kinds, and make every file's folder."""
    drawn = list(filter(None, pictures))
    for picture in drawn:
        if picture.suffix.lower() not in PICTURES:
            raise InputError(f"{picture}: a picture's name must end in one of {', '.join(PICTURES)}")
    for file in filter(None, [*files, *drawn]):
        file.parent.mkdir(parents=True, exist_ok=True)
