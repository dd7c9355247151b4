"""A process must end up at the server that holds its belt, and judge that server and no other."""

import signal

import pytest

from tests.chaos.servers import Cluster
from tgbelt_core.errors import Unavailable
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
