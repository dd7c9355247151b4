"""The three shapes of Redis, all on loopback, each with the faults that only it can have."""

import asyncio
import signal
from collections import Counter
from contextlib import asynccontextmanager, suppress

from redis import RedisError
from redis.asyncio import Redis
from redis.crc import key_slot

from tests.chaos.proxy import Proxy
from tests.harness import until
from tgbelt_cli.local.belt import free_port, redis_program

# With `everysec`, Redis may put off a write for two seconds after it has answered.
DURABLE = ("--appendfsync", "always", "--repl-diskless-sync-delay", "0")
PATIENCE = 90


async def ask(port, *command):
    """One command on a connection of its own, since any server may just have been killed."""
    async with Redis.from_url(f"redis://127.0.0.1:{port}", decode_responses=True, protocol=2) as client:
        client.response_callbacks.clear()
        return await client.execute_command(*command)


async def _settle(port, *command, shows=""):
    async def answered():
        with suppress(RedisError):
            return shows in str(await ask(port, *command))

    await until(answered, timeout=PATIENCE)


class Single:
    """One server, behind the proxy. The belt must have been made with `redis_args=DURABLE`."""

    faults = ("restart", "drop_replies", "delay_replies")

    def __init__(self, belt):
        self.belt = belt
        self.signs = Counter()

    @asynccontextmanager
    async def running(self):
        async with Proxy(self.belt.server.port) as self.proxy:
            self.url = self.proxy.url
            yield

    async def primary(self):
        return self.belt.server

    async def ready_primary(self):
        """The primary, once Redis is in a state to lose it."""
        return await self.primary()

    async def restart(self):
        await (await self.primary()).restart()

    async def drop_replies(self):
        self.proxy.drop = 0.1
        await self._while_striking(1.5, "dropped")
        self.proxy.drop = 0

    async def delay_replies(self):
        # Longer than any of tgbelt's time limits on a reply.
        self.proxy.delay, self.proxy.seconds = 0.01, 5.5
        await self._while_striking(1, "delayed")
        self.proxy.delay = 0

    async def _while_striking(self, seconds, fate):
        """Wait this long, and then until some reply has met its fate: that is a matter of chance."""
        before = getattr(self.proxy, fate)
        await asyncio.sleep(seconds)
        await until(lambda: getattr(self.proxy, fate) > before)
        self.signs[f"replies {fate}"] = getattr(self.proxy, fate)


class Sentinel(Single):
    """A primary, two replicas and a Sentinel."""

    faults = ("crash_failover", "planned_failover")

    @asynccontextmanager
    async def running(self):
        first, replicas = self.belt.server, [await self.belt.start_redis(*DURABLE) for _ in range(2)]
        self._nodes = {node.port: node for node in (first, *replicas)}
        for replica in replicas:
            await ask(replica.port, "REPLICAOF", "127.0.0.1", first.port)
            await _settle(replica.port, "INFO", "replication", shows="master_link_status:up")
        self._port = free_port()
        config = self.belt.directory / "sentinel.conf"
        config.write_text(
            f'bind 127.0.0.1\nport {self._port}\ndir "{self.belt.directory}"\n'
            f"sentinel monitor belt 127.0.0.1 {first.port} 1\n"
            "sentinel down-after-milliseconds belt 1000\nsentinel failover-timeout belt 3000\n"
        )
        await self.belt.spawn("sentinel", [redis_program(), str(config), "--sentinel"]).printed("+slave")
        self.url = f"redis+sentinel://127.0.0.1:{self._port}/belt"
        yield

    async def primary(self):
        _, port = await ask(self._port, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "belt")
        return self._nodes[int(port)]

    async def ready_primary(self):
        async def replicated():
            primary = await self.primary()
            return (await ask(primary.port, "INFO", "replication")).count("state=online") == 2

        await until(replicated, timeout=PATIENCE)
        # A process looks for new replicas once a second, and until then does not wait for them.
        await asyncio.sleep(1.5)
        return await self.primary()

    async def _successor(self, old):
        async def other():
            return (new := await self.primary()) is not old and new

        new = await until(other, timeout=PATIENCE)
        self.signs["new primaries"] += 1
        return new

    async def crash_failover(self):
        old = await self.ready_primary()
        replicas = [node for node in self._nodes.values() if node is not old]
        # The primary dies with writes that no replica got: only WAIT keeps them from being answered.
        for replica in replicas:
            replica.signal(signal.SIGSTOP)
        await ask(old.port, "CLIENT", "KILL", "TYPE", "replica")
        await asyncio.sleep(0.4)
        await old.kill()
        for replica in replicas:
            replica.signal(signal.SIGCONT)
        new = await self._successor(old)
        await old.start()
        await ask(old.port, "REPLICAOF", "127.0.0.1", new.port)

    async def planned_failover(self):
        """The old primary goes on taking writes, until the Sentinel gets round to telling it."""
        old = await self.ready_primary()
        await _settle(self._port, "SENTINEL", "FAILOVER", "belt")
        await self._successor(old)


class Cluster(Single):
    """Three primaries. The bot's slot starts on the last that the URL names."""

    faults = ("restart", "move_slot")

    @asynccontextmanager
    async def running(self):
        self._slot = key_slot(self.belt.key("meta").encode())
        self.nodes, buses = [], []
        for first, last in ((0, 5460), (5461, 10922), (10923, 16383)):
            buses.append(str(free_port()))
            node = await self.belt.start_redis(
                *DURABLE, "--cluster-enabled", "yes", "--cluster-port", buses[-1]
            )
            self.nodes.append(node)
            await ask(node.port, "CLUSTER", "ADDSLOTSRANGE", first, last)
            await ask(node.port, "CLUSTER", "SET-CONFIG-EPOCH", len(self.nodes))
            for other, bus in zip(self.nodes[:-1], buses, strict=False):
                await ask(node.port, "CLUSTER", "MEET", "127.0.0.1", other.port, bus)
            if first <= self._slot <= last:
                self._owner = node
        await self.ready_primary()
        self.nodes.sort(key=lambda node: node is self._owner)
        self.url = "redis+cluster://" + ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)
        yield

    async def primary(self):
        return self._owner

    async def ready_primary(self):
        for node in self.nodes:
            await _settle(node.port, "CLUSTER", "INFO", shows="cluster_state:ok")
        return self._owner

    async def move_slot(self):
        source = await self.ready_primary()
        target = self.nodes[self.nodes.index(source) - 1]
        source_id, target_id = [await ask(node.port, "CLUSTER", "MYID") for node in (source, target)]
        await ask(target.port, "CLUSTER", "SETSLOT", self._slot, "IMPORTING", source_id)
        await ask(source.port, "CLUSTER", "SETSLOT", self._slot, "MIGRATING", target_id)
        while keys := await ask(source.port, "CLUSTER", "GETKEYSINSLOT", self._slot, 50):
            self.signs["keys moved"] += len(keys)
            await ask(source.port, "MIGRATE", "127.0.0.1", target.port, "", 0, 30_000, "KEYS", *keys)
        for node in dict.fromkeys([target, source, *self.nodes]):
            await ask(node.port, "CLUSTER", "SETSLOT", self._slot, "NODE", target_id)
        self._owner = target


SHAPES = {"single": Single, "sentinel": Sentinel, "cluster": Cluster}
