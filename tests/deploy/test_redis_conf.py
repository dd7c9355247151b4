import stat
import subprocess

import pytest
from redis.asyncio import Redis
from redis.exceptions import AuthenticationError

from tests.deploy.servers import localized
from tests.harness import ROOT
from tgbelt_cli.local.belt import free_port, redis_program


async def test_a_belt_runs_on_the_shipped_redis_with_secrets_from_files(belt, telegram, tmp_path):
    def make_secrets(token):
        subprocess.run([ROOT / "deploy/make-secrets", tmp_path], input=token, text=True, check=True)
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    secrets = make_secrets(telegram.token)
    assert make_secrets("") == secrets
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}

    port = free_port()
    changes = {"port 6380": f"port {port}", "/etc/tgbelt": tmp_path, "/var/lib/tgbelt-redis": tmp_path}
    (tmp_path / "redis.conf").write_text(localized(ROOT / "deploy/redis/redis.conf", changes))
    (tmp_path / "redis-url").write_text(localized(tmp_path / "redis-url", {":6380/": f":{port}/"}))
    await belt.spawn("redis", [redis_program(), str(tmp_path / "redis.conf")]).printed("Ready to accept")
    async with Redis(host="127.0.0.1", port=port, retry=None) as stranger:
        with pytest.raises(AuthenticationError):
            await stranger.ping()

    for name in ("redis_url", "token", "webhook_secret"):
        belt.settings |= {name: "", f"{name}_file": tmp_path / name.replace("_", "-")}
    belt.secret = secrets["webhook-secret"].strip()
    await belt.start("tests.deploy.bots:echo")
    telegram.write(7, "hello")
    await telegram.wait_for(1)
    assert await belt.redis.dbsize() == 0
