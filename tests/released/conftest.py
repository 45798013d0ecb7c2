import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path):
    """A copy of what commit 4db3464 wrote, since opening a database may change it."""
    return Path(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "stored"))
