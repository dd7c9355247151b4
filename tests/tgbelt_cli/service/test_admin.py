import re
import signal

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import ROOT, until
from worker_kit.testing import Hold


async def get(process, path):
    port = (await process.logged("ready"))["admin_port"]
    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=20) as http:
        return await http.get(f"http://127.0.0.1:{port}{path}")


async def metrics(process):
    """Each sample by its name and its labels' values."""
    families = text_string_to_metric_families((await get(process, "/metrics")).text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


async def readiness(process, text):
    async def says():
        response = await get(process, "/readyz")
        return text in response.text and response.status_code

    return await until(says)


async def test_the_admin_port_follows_the_process_and_its_belt(belt, telegram, tmp_path):
    ingest, [worker], [dispatcher] = await belt.start("tests.deploy.bots:awkward", admin_port=0, lease=10)
    for process in (ingest, worker, dispatcher):
        assert await readiness(process, "ok") == 200

    telegram.write(1, "/fail")
    await belt.drained()
    telegram.write(2, f"/block {tmp_path / 'go'}")
    await worker.logged("blocking")
    seen = await metrics(worker)
    assert (await get(worker, "/healthz")).status_code == 200
    (tmp_path / "go").touch()
    assert seen["tgbelt_backlog", "bot", "in"] == 1 and seen["tgbelt_oldest_age_seconds", "bot", "in"] > 0
    assert seen["tgbelt_dead_letters", "bot"] == seen["tgbelt_inputs_total", "failed"] == 1
    assert seen["tgbelt_members", "bot", "dispatchers"] == seen["tgbelt_ready", "bot", "worker"] == 1

    alerted_on = set(re.findall(r"tgbelt_\w+", (ROOT / "deploy/prometheus/alerts.yml").read_text()))
    assert alerted_on <= {name for name, *_ in seen}
    documented = (ROOT / "docs/settings.md").read_text()
    families = {re.sub("_(bucket|count|sum|created)$", "", name) for name, *_ in seen if "tgbelt" in name}
    assert not {name for name in families if name not in documented}

    await belt.server.kill()
    assert await readiness(ingest, "Redis") == 503
    assert (await get(ingest, "/healthz")).status_code == 200
    assert (await metrics(ingest))["tgbelt_redis_up", "bot", "ingest"] == 0
    await belt.server.start()
    assert await readiness(worker, "ok") == 200

    telegram.fail(hold := Hold(), "sendMessage")
    telegram.write(3, "/wait")
    await telegram.until(lambda: telegram.in_flight)
    worker.signal(signal.SIGTERM)
    assert await readiness(worker, "draining") == 503
    hold.release()
    assert await worker.wait() == 0


async def test_a_process_whose_beats_fail_is_not_ready(belt):
    worker = await belt.worker("tests.deploy.bots:echo", admin_port=0, lease=1)
    # Writes wait, and PING still answers.
    await belt.redis.client_pause(60_000, all=False)
    assert await readiness(worker, "beats") == 503
    await belt.redis.client_unpause()
    assert await readiness(worker, "ok") == 200
