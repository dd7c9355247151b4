import json


async def test_logs_name_the_update_and_hold_no_text_or_secret(belt, telegram, tmp_path):
    ingest, [worker], [dispatcher] = await belt.start("tests.deploy.bots:awkward", log_level="debug")
    telegram.block(8)
    telegram.write(8, "private words")
    failed = telegram.write(7, "/fail private words")
    blocking = telegram.write(9, f"/block {tmp_path}")
    await belt.drained()
    for process in (ingest, worker, dispatcher):
        assert await process.stop() == 0
        for line in process.lines:
            assert {"timestamp", "level", "role", "event"} <= json.loads(line).keys()
        assert not any(text in process.output for text in ("private words", telegram.token, belt.secret))

    failure = await worker.logged("handler failed")
    assert (failure["update_id"], failure["lane"]) == (str(failed["update_id"]), "7:7")
    # The bot's own line says nothing of the update; the worker adds that.
    own = await worker.logged("blocking")
    assert (own["update_id"], own["lane"]) == (str(blocking["update_id"]), "9:9")
