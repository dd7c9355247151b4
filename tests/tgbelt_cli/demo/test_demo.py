import re
import subprocess

from tgbelt_cli.local.belt import tgbelt_command


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


async def test_demo_answers_everything_once_and_leaves_nothing(belt, tmp_path):
    demo = belt.spawn("demo", tgbelt_command("demo"), {**belt.env, "TMPDIR": str(tmp_path)})
    assert await demo.wait(timeout=110) == 0, demo.output

    counts = {name: int(count) for name, count in re.findall(r"^  (\w+) +(\d+)$", demo.output, re.M)}
    assert counts == {"sent": 200, "answered": 200, "lost": 0, "repeated": 0, "reordered": 0}
    pids = re.findall(r" pid (\d+)", demo.output)
    assert len(pids) == 5
    assert not any(map(is_running, pids))
    assert list(tmp_path.iterdir()) == []
    assert await belt.redis.dbsize() == 0
