"""A process must end up at the server that holds its belt, and judge that server and no other."""

import signal
from contextlib import suppress

import pytest

from tests.chaos.servers import Cluster, ask
from tests.harness import until
from tgbelt_core.consumer.membership import Member
from tgbelt_core.errors import ConfigError, Unavailable
from tgbelt_core.keys import WORKERS
from tgbelt_core.redis.store import Store
from tgbelt_core.settings import Settings


@pytest.fixture
async def cluster(belt):
    async with (cluster := Cluster(belt)).running():
        yield cluster


async def test_a_node_that_connects_but_never_answers_is_passed_over(cluster):
    cluster.nodes[0].signal(signal.SIGSTOP)
    async with Store(Settings(redis_url=cluster.url)) as store:
        with pytest.raises(Unavailable):
            await store.command("EXISTS", store.key("meta"), timeout=0.2)
        assert await store.command("EXISTS", store.key("meta")) == 0


async def test_the_node_that_must_keep_its_writes_is_the_one_with_the_slot(cluster):
    await ask((await cluster.primary()).port, "CONFIG", "SET", "appendonly", "no")
    async with Store(Settings(redis_url=cluster.url)) as store:
        with pytest.raises(ConfigError, match="appendonly yes"):
            await store.open()


async def test_beats_follow_the_work_to_a_new_primary(belt):
    """After a planned failover the old primary still answers beats, which the new one never hears of."""
    old, new = belt.server, await belt.start_redis()
    (path := belt.directory / "primary").symlink_to(old.directory / "socket")
    for server in (old, new):
        server._args = ("--unixsocket", str(server.directory / "socket"))
        await server.restart()

    async with Store(Settings(redis_url=f"unix://{path}", lease=2)) as store:
        await store.open()
        await (member := Member(store, WORKERS)).join()

        async def beats_reach(server):
            first = await ask(server.port, "HGET", key, "beat")

            async def changed():
                return await ask(server.port, "HGET", key, "beat") != first

            await until(changed, timeout=10)

        key = store.key(f"member:{member.name}")
        await beats_reach(old)
        await ask(old.port, "MIGRATE", "127.0.0.1", new.port, key, 0, 5000, "COPY")
        path.unlink()
        path.symlink_to(new.directory / "socket")
        await store.link.close()
        await beats_reach(new)
        await member.leave()


async def test_a_new_process_does_not_write_to_a_primary_whose_replica_was_just_promoted(belt):
    await belt.redis.config_set("repl-diskless-sync-delay", 0)
    replica = await belt.start_redis()
    await ask(replica.port, "REPLICAOF", "127.0.0.1", belt.server.port)

    async def replicas_waited_for():
        async with Store(Settings(redis_url=belt.server.url)) as store:
            with suppress(Unavailable):
                await store.open()
                return store.link.replicas

    await until(replicas_waited_for)
    await ask(replica.port, "REPLICAOF", "NO", "ONE")
    async with Store(Settings(redis_url=belt.server.url)) as newcomer:
        with pytest.raises(Unavailable, match="did not confirm"):
            await newcomer.open()
