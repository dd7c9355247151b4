import gc

import pytest

from tests.harness import Belt
from worker_kit.testing import Simulator


def pytest_collection_finish():
    # Imported modules are most of what a collection would go through.
    gc.freeze()


@pytest.fixture(autouse=True)
def collected():
    """So that the warning about something left open fails the test that left it, and not a later one."""
    yield
    gc.collect()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def telegram(anyio_backend):
    async with Simulator() as simulator:
        yield simulator


@pytest.fixture
async def belt(telegram):
    async with Belt(telegram) as belt:
        yield belt


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the processes' logs under a failed test."""
    report = yield
    if report.failed and (belt := getattr(item, "funcargs", {}).get("belt")):
        for process in belt.processes:
            state = "running" if process.running else f"exit code {process.returncode}"
            shown = process.lines[-5:] if process.name == "redis" else process.lines[-100:]
            report.sections.append((f"{process.name} {process.pid}, {state}", "\n".join(shown)))
    return report
