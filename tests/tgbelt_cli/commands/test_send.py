import asyncio
import json


async def test_send(belt, telegram, tmp_path):
    await belt.dispatcher()
    telegram.block(9)
    (report := tmp_path / "report.pdf").write_bytes(b"%PDF")
    group, piped, file, blocked, typo, rounded, *keyed = await asyncio.gather(
        belt.cli("send", -1005, "<b>hi</b>", "-p", "parse_mode=HTML", "-p", "protect_content:=true"),
        belt.cli("send", 6, "--text-file", "-", stdin="Привет\n1.10"),
        belt.cli("send", 7, "May", "--method", "sendDocument", "--file", f"document={report}"),
        belt.cli("send", 9, "hi"),
        belt.cli("send", 7, "--detatch"),
        belt.cli("send", "1.23E+09", "hi"),
        *(belt.cli("send", 8, "once", "--key", "order-1", "--detach") for _ in range(2)),
    )
    await belt.drained()

    assert json.loads(group.stdout)["text"] == "hi"
    assert telegram.executed(chat_id=-1005)[0].params["protect_content"] is True
    assert piped.code == 0 and telegram.texts(6) == ["Привет\n1.10"]
    sent = json.loads(file.stdout)
    assert (sent["caption"], sent["document"]["file_name"]) == ("May", "report.pdf")
    assert blocked == (1, "", "tgbelt: sendMessage: 403 Forbidden: bot was blocked by the user\n")
    assert typo.code == 2 and telegram.texts(7) == []
    assert rounded.code == 2 and "rounded" in rounded.stderr
    assert [each.code for each in keyed] == [0, 0] and telegram.texts(8) == ["once"]
