"""`tgbelt dev` inherits the `belt` fixture's Redis address, so each test can see that it is left alone."""

import os
import re
import signal
import subprocess

import httpx
import pytest

from tests.harness import until
from tests.tgbelt_cli.dev.running import address, rewrite, start
from tgbelt_core.entries import position

SEAT = {"user": 101, "chat": 101}


async def stop_and_find_nothing_left(belt, dev, number):
    children = subprocess.run(["ps", "-A", "-o", "ppid=,pid="], capture_output=True, text=True).stdout
    pids = re.findall(rf"^ *{dev.pid} +(\d+)", children, re.M)
    assert len(pids) == 5  # The guard, Redis and three roles.
    dev.signal(number)
    assert await dev.wait() == 0
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
    assert list((belt.cwd.parent / "temp").iterdir()) == []
    assert await belt.redis.dbsize() == 0


async def test_reloads_keep_state_and_wait_for_no_handler(belt, bot):
    dev = start(belt, "bot:app", token=None, lane="chat", rate_chat="1/min")
    async with httpx.AsyncClient(base_url=await address(dev), trust_env=False, timeout=30) as http:

        async def view():
            return (await http.get("/view", params=SEAT)).json()

        async def shows(text):
            return text in [message.get("text") for message in (await view())["messages"]]

        async def write(text, headers=None, **params):
            return await http.post(
                "/act", params=SEAT | {"do": "write"} | params, content=text, headers=headers
            )

        assert (await http.get("/view", params={"user": 101, "chat": -1001})).json()["lane"] == "-1001:-1001"
        assert "default-src 'self'" in (await http.get("/")).headers["content-security-policy"]
        assert (await http.get("/", headers={"Host": "other.example"})).status_code == 403
        assert (await write("/count", {"Origin": "http://other.example"})).status_code == 403
        assert (await write("/count", user=5)).status_code == 400
        assert (await write("/count", chat=-1001)).text == "Join the group first."
        assert (await view())["messages"] == []

        await write("/count")
        await until(lambda: shows("one 1"))
        await write("/slow")
        await until(lambda: shows("working"))
        rewrite(bot, '"one"', '"two"')
        await dev.printed("blocking")
        rewrite(bot, '"two"', '"six"')
        await until(lambda: shows("finished by six"))

        # The chat's burst of three is used up, so this reply stays in the output.
        async def stages():
            return [passage["stage"] for passage in (await view())["passages"]] == ["done", "done", "output"]

        await write("/count")
        await until(stages)
        assert (await view())["state"] == '{\n  "count": 2\n}'
    assert {line for line in dev.lines if "Reloading" in line} == {"Reloading: bot.py"}
    await stop_and_find_nothing_left(belt, dev, signal.SIGINT)
    assert "Traceback" not in dev.output


async def test_the_belt_shows_each_failure_and_the_newest_that_wait(belt, bot):
    dev = start(belt, "bot:app", token=None)
    async with httpx.AsyncClient(base_url=await address(dev), trust_env=False, timeout=30) as http:

        async def passages(field):
            return [each[field] for each in (await http.get("/view", params=SEAT)).json()["passages"]]

        async def write(text):
            await http.post("/act", params=SEAT | {"do": "write"}, content=text)

        async def finished(count):
            return await passages("stage") == ["done"] * count

        await write("/timers")
        await until(lambda: finished(3))
        ended = zip(map(position, await passages("id")), await passages("traceback"), strict=True)
        errors = [traceback.rpartition("\n")[2] for _, traceback in sorted(ended)]
        assert errors == ["", "ValueError: ring 1", "ValueError: ring 2"]

        async def shows_the_last():
            return "waiting 44" in await passages("label")

        await write("/slow")
        for number in range(45):
            await write(f"waiting {number}")
        await until(shows_the_last)


async def test_a_start_up_error_opens_on_the_authors_line(belt, bot):
    lifespan = "import contextlib, json\n@contextlib.asynccontextmanager\nasync def opened(app):\n"
    bot.write_text(
        f"{lifespan}    yield json.loads('')\nimport worker_kit\napp = worker_kit.Worker(lifespan=opened)"
    )
    dev = start(belt, "bot:app", token=None)
    async with httpx.AsyncClient(base_url=await address(dev), trust_env=False, timeout=30) as http:
        problem = (await http.get("/view", params=SEAT)).json()["bot"]["problem"]
    assert problem.startswith("bot.py, line 4: json.decoder.JSONDecodeError: Expecting value")
    assert re.findall(r'File "(.*)"', problem) == ["bot.py"]
    assert "decoder.py" in dev.output


async def test_with_a_token_it_polls(belt, bot, telegram):
    # Like an aiogram bot, this one cannot start until the dispatcher runs.
    rewrite(bot, "app = Worker()", 'Client().request("getChat", chat_id=7)\napp = Worker()')
    rewrite(bot, "import Context", "import Client, Context")
    dev = start(belt, "bot:app")
    telegram.write(7, "hello")
    await dev.printed("7:7  message -> ", timeout=60)
    assert telegram.texts(7) == ["Echo hello"]
    await stop_and_find_nothing_left(belt, dev, signal.SIGTERM)
    assert telegram.token not in dev.output


@pytest.mark.parametrize(
    ("target", "cause"), [("bot:app", "has a webhook"), ("typo:app", "no module 'typo'")]
)
async def test_refusals_are_one_line(belt, bot, telegram, target, cause):
    if "webhook" in cause:
        telegram.set_webhook(f"{telegram.url}/webhook")
    telegram.write(7, "hello")
    dev = start(belt, target)
    assert await dev.wait() == 1
    [line] = dev.lines
    assert line.startswith("tgbelt: ") and cause in line
    assert telegram.pending == 1
    assert list((belt.cwd.parent / "temp").iterdir()) == []
