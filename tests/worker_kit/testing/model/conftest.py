import pytest

from worker_kit.testing import Call, Limits, Refusal
from worker_kit.testing.model.api import Api


@pytest.fixture
def api():
    return Api(Limits())


@pytest.fixture
def call(api):
    """Give a call's result, or the description of its refusal."""

    def call(method, /, **params):
        made = Call(method, params)
        try:
            result = api.execute(made)
        except Refusal as refusal:
            return refusal.description.removeprefix("Bad Request: ")
        assert made.warnings == []
        return result

    return call
