"""What an author's editor flags. The examples are checked too, and have nothing to flag."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.harness import ROOT

CHECKED = Path(__file__).with_name("checked.py")
FILES = [CHECKED, *(ROOT / "worker_kit/examples").glob("*.py")]
WRONG = {
    (CHECKED.name, number)
    for number, line in enumerate(CHECKED.read_text().splitlines(), 1)
    if line.endswith("# wrong")
}


def run(*command):
    # Or pyright's launcher asks the network for a newer version.
    env = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    done = subprocess.run([sys.executable, "-m", *command], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout, done.stdout + done.stderr
    return done.stdout


def test_mypy_flags_the_slips_and_nothing_else():
    output = run("mypy", "--output=json", *FILES)
    errors = [each for each in map(json.loads, output.splitlines()) if each["severity"] == "error"]
    assert {(Path(each["file"]).name, each["line"]) for each in errors} == WRONG, output


def test_pyright_flags_the_slips_and_nothing_else():
    output = run("pyright", "--outputjson", "--pythonpath", sys.executable, *FILES)
    found = json.loads(output)["generalDiagnostics"]
    assert {(Path(each["file"]).name, each["range"]["start"]["line"] + 1) for each in found} == WRONG, output
