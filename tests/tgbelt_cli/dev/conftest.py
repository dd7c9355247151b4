import shutil
from pathlib import Path

import pytest


@pytest.fixture
def bot(belt, tmp_path):
    belt.cwd = tmp_path / "bot"
    belt.cwd.mkdir()
    (tmp_path / "temp").mkdir()
    return Path(shutil.copy(Path(__file__).with_name("dev_bot.py"), belt.cwd / "bot.py"))
