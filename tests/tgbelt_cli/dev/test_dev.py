"""`tgbelt dev` inherits the `belt` fixture's Redis address, so each test can see that it is left alone."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.async_api import async_playwright, expect

from tests.harness import until
from tgbelt_cli.local.belt import tgbelt_command

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SEAT = {"user": 101, "chat": 101}


@pytest.fixture
def bot(belt, tmp_path):
    belt.cwd = tmp_path / "bot"
    belt.cwd.mkdir()
    (tmp_path / "temp").mkdir()
    return Path(shutil.copy(Path(__file__).with_name("dev_bot.py"), belt.cwd / "bot.py"))


def start(belt, *args, **settings):
    env = belt.environment(**settings) | {"TMPDIR": str(belt.cwd.parent / "temp")}
    return belt.spawn("dev", tgbelt_command("dev", *args, "--port", "0"), env)


async def address(dev):
    await dev.printed("Chat with your bot at", timeout=60)
    return re.search(r"http://127.0.0.1:\d+", dev.output)[0]


def rewrite(bot, old, new):
    bot.write_text(bot.read_text().replace(old, new, 1))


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


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
async def test_the_page_is_a_chat_with_the_bot(belt, bot):
    dev = start(belt, "bot:app", token=None)
    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = await browser.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        await page.goto(await address(dev))
        messages, latest = page.locator("#messages"), page.locator("#passages li").first

        async def say(text, answer=None):
            await page.fill("#text", text)
            await page.press("#text", "Enter")
            await expect(messages).to_contain_text(answer or text)

        async def press(name, answer):
            await page.get_by_role("button", name=name, exact=True).click()
            await expect(messages).to_contain_text(answer)

        markup = "<img src=x onerror=alert(1)><b>"
        await say(markup, f"Echo {markup}")
        assert await page.locator("main img").count() == 0
        await say("/count", "one 1")
        await expect(page.locator("#state")).to_contain_text('"count": 1')
        await expect(latest).to_contain_text("done sendMessage")

        await say("/menu", "Pick")
        assert await messages.locator("a[href]").all_inner_texts() == ["Safe ↗"]
        await press("Edit", "Changededited")
        await expect(page.locator("#toast")).to_have_text("Toasted")
        await press("Delete", "Message deleted")
        await expect(messages).not_to_contain_text("Changed")
        await press("Tea", "Echo Tea")
        await expect(page.locator("#keyboard")).to_be_empty()
        await say("/buy", "A hat")
        await press("Pay 5 ★", "Paid for hat-1")

        picture = await page.screenshot(clip={"x": 0, "y": 0, "width": 40, "height": 30})
        await page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": picture})
        await expect(page.locator(".message:not(.mine) img")).to_have_js_property("naturalWidth", 40)
        await page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"hello"})
        await expect(messages).to_contain_text("It says hello")

        await say("/fail \x1b[2Jthis")
        await expect(latest.locator("pre")).to_contain_text("ValueError: cannot take")
        await dev.printed(r"ValueError: cannot take \x1b[2Jthis")

        await page.select_option("#user", "102")
        await expect(page.locator("#lane")).to_have_text("102:102")
        await expect(messages).to_be_empty()
        await page.select_option("#place", "group")
        await press("Join the group", "Welcome, 102")

        rewrite(bot, "app = Worker()", "app = Worker(")
        await expect(page.locator("#problem")).to_contain_text("SyntaxError")
        await say("waiting")
        await expect(latest).to_have_class("input")
        rewrite(bot, "app = Worker(", "app = Worker()")
        await expect(messages).to_contain_text("Echo waiting")
        await expect(page.locator("#problem")).to_be_hidden()
        await expect(latest).to_have_class("done")
        assert errors == []
        await browser.close()
    assert "SyntaxError" in dev.output


async def test_reloads_keep_state_and_wait_for_no_handler(belt, bot):
    dev = start(belt, "bot:app", token=None, lane="chat", rate_chat="1/min")
    async with httpx.AsyncClient(base_url=await address(dev), trust_env=False, timeout=30) as http:

        async def view():
            return (await http.get("/view", params=SEAT)).json()

        async def shows(text):
            return text in [message["text"] for message in (await view())["messages"]]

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
        assert (await view())["state"] == '{"count":2}'
    assert {line for line in dev.lines if "Reloading" in line} == {"Reloading: bot.py"}
    await stop_and_find_nothing_left(belt, dev, signal.SIGINT)
    assert "Traceback" not in dev.output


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
