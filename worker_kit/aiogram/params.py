"""An aiogram method as the parameters of an effect."""

import tempfile
from contextlib import aclosing
from datetime import datetime, timedelta
from enum import Enum
from time import time
from typing import Any

from aiogram import Bot
from aiogram.client.default import Default
from aiogram.exceptions import TelegramBadRequest, TelegramEntityTooLarge
from aiogram.methods import TelegramMethod
from aiogram.types import InputFile
from pydantic import BaseModel

from tgbelt_core.effects import MAX_FILE
from tgbelt_core.telegram.methods import Traits
from tgbelt_core.telegram.updates import Json
from worker_kit.outcome.params import prepare
from worker_kit.outcome.record import BY_CONTENT, NEVER, ByName, Identity
from worker_kit.upload import IN_MEMORY, Upload

_SCALARS = {str, int, float, bool}


def plain(value: Any, bot: Bot, files: list[tuple[Json, str]]) -> Any:
    """JSON with the bot's defaults filled in. An InputFile stays, and `files` is told where it is."""
    if isinstance(value, BaseModel):
        value = {**value.__dict__, **extra} if (extra := value.model_extra) else value.__dict__
    if isinstance(value, dict):
        fields: Json = {}
        for name, item in value.items():
            if type(item) is Default:
                item = bot.default[item.name]
            if item is not None:
                fields[name] = item if type(item) in _SCALARS else plain(item, bot, files)
                if type(item) not in _SCALARS and isinstance(item, InputFile):
                    files.append((fields, name))
        return fields
    if isinstance(value, list | tuple):
        return [plain(item, bot, files) for item in value if item is not None]
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime):
        return round(value.timestamp())
    if isinstance(value, timedelta):
        return round(time() + value.total_seconds())
    return value


async def params_of(method: TelegramMethod[Any], bot: Bot) -> Json:
    files: list[tuple[Json, str]] = []
    params = plain(method, bot, files)
    for fields, name in files:
        fields[name] = await _read(fields[name], method, bot)
    # aiogram sends no empty text.
    return {name: value for name, value in params.items() if value != ""}


async def _read(file: InputFile, method: TelegramMethod[Any], bot: Bot) -> Upload:
    """Refuses as Telegram would, because that is what bots catch."""
    with tempfile.SpooledTemporaryFile(IN_MEMORY) as copy:
        async with aclosing(file.read(bot)) as chunks:
            async for chunk in chunks:
                copy.write(chunk)
                if copy.tell() > MAX_FILE:
                    raise TelegramEntityTooLarge(method, f"a file is over {MAX_FILE >> 20} MB")
        if not copy.tell():
            raise TelegramBadRequest(method, "Bad Request: file must be non-empty")
        copy.seek(0)
        return Upload(copy, file.filename or "file")


def identity_of(method: TelegramMethod[Any], params: Json, traits: Traits) -> Identity:
    api_method = method.__api_method__
    # How often these are asked for depends on the clock or on a cache, not on the input.
    if api_method == "getMe" or (traits.lifetime and not traits.urgent):
        return NEVER
    # `until_date` and its kin are mostly counted from now, which is later on a rerun.
    moments = {
        name: 0
        for name in params
        if name.endswith("_date") and isinstance(getattr(method, name), datetime | timedelta)
    }
    return ByName(prepare(api_method, params | moments).fingerprint()) if moments else BY_CONTENT
