"""A process must end up at the server that holds its belt, and judge that server and no other."""

import signal

import pytest

from tests.chaos.servers import Cluster, ask
from tgbelt_core.errors import ConfigError, Unavailable
from tgbelt_core.settings import Settings
from tgbelt_core.store import Store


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
