"""What came back from a call to the Bot API. Pure."""

from typing import Any

import msgspec

from tgbelt_core.errors import ConfigError

# In place of an HTTP status.
NOT_ASKED = 0
UNSENT = -1
LOST = -2
FOREIGN = "not from the Bot API"


class Answer(msgspec.Struct, gc=False):
    """`body` is JSON: the result if `status` is 200, else the error as Telegram writes one."""

    status: int
    body: bytes = b""
    description: str = ""
    retry_after: float | None = None
    migrate_to: int | None = None


def refusal(status: int, description: str, parameters: dict[str, Any] | None = None) -> Answer:
    parameters = parameters or {}
    body = msgspec.json.encode({"error_code": status, "description": description, "parameters": parameters})
    return Answer(
        status, body, description, parameters.get("retry_after"), parameters.get("migrate_to_chat_id")
    )


def config_error(answer: Answer) -> ConfigError:
    """The line for a call to Telegram that a command cannot do without."""
    if answer.status in (UNSENT, LOST):
        return ConfigError(f"The Bot API did not answer ({answer.description}). Check TGBELT_API_URL.")
    advice = " Check TGBELT_TOKEN and TGBELT_API_URL." if answer.status in (401, 404) else ""
    return ConfigError(f"Telegram said {answer.status} {answer.description.rstrip('.')}.{advice}")
