"""Release 0.1.0 as a peer, from the project's own history."""

import io
import os
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

RELEASE = "956e949"


def unpack_release() -> Path:
    """Unpack the release's package below the current folder, once, and return the folder that holds it."""
    folder = Path("release").resolve()
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "fairrec_cli"], cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


@contextmanager
def released_commands() -> Iterator[None]:
    """Make the commands that start in this block run the release."""
    with patch.dict(os.environ, PYTHONPATH=str(unpack_release())):
        yield
