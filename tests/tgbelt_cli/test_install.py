import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.harness import ROOT

BOT = """
import dispatcher, ingest
from worker_kit import Worker

app = Worker()

@app.message()
async def greet(ctx):
    ctx.reply(f"{dispatcher.WORD} {ingest.WORD}")
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `tgbelt` of an environment that has the built wheel, and our dependencies but not the checkout."""
    home = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", home, ROOT]
    subprocess.run(build, check=True, cwd=home)
    [wheel] = home.glob("*.whl")
    venv.create(home / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "venv/bin/python", "--isolated"]
    subprocess.run([*pip, "install", "--no-index", "--no-deps", "--no-compile", wheel], check=True, cwd=home)
    # A folder named in a .pth file does not have its own .pth files read, and one of those is the checkout.
    [packages] = home.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return str(home / "venv/bin/tgbelt")


def test_the_demo_runs_from_the_wheel(installed, tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    demo = subprocess.run([installed, "demo"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr


async def test_a_bot_may_have_its_own_dispatcher_and_ingest(installed, belt, telegram, tmp_path):
    (tmp_path / "bot.py").write_text(BOT)
    (tmp_path / "dispatcher.py").write_text("WORD = 'my'")
    (tmp_path / "ingest.py").write_text("WORD = 'own'")
    belt.cwd = tmp_path
    env = belt.env | {"PYTHONPATH": str(tmp_path)}
    roles = [["poll"], ["worker", "bot:app"], ["dispatcher"]]
    for process in [belt.spawn(role[0], [installed, *role], env) for role in roles]:
        await process.logged("ready")
    telegram.write(7, "hello")
    await telegram.wait_for(1)
    assert telegram.texts(7) == ["my own"]
