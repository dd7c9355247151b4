"""Find the bot that MODULE:ATTRIBUTE names."""

import functools
import importlib
import os
import sys

from tgbelt_core.errors import ConfigError
from worker_kit import Worker

_WANTED = "worker_kit.Worker or aiogram Dispatcher"


def load(target: str) -> Worker:
    """Errors in the bot's own code keep their traceback."""
    module_name, _, attribute = target.partition(":")
    module_name = module_name.removesuffix(".py").replace("/", ".").lstrip(".")
    if not module_name or not attribute:
        raise ConfigError(f"{target!r} does not name a bot. Write MODULE:ATTRIBUTE, such as mybot:app.")
    sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise ConfigError(f"There is no module {module_name!r}. Run this in the bot's folder.") from None
    try:
        app = functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise ConfigError(f"The module {module_name!r} has no {attribute!r}. Name its {_WANTED}.") from None
    if isinstance(app, Worker):
        return app
    # A bot that has a Dispatcher has imported aiogram, which takes seconds and may not be installed.
    aiogram = sys.modules.get("aiogram")
    if aiogram and isinstance(app, aiogram.Dispatcher):
        from worker_kit.aiogram import adapt

        bot = vars(module).get("bot")
        return adapt(app, bot if isinstance(bot, aiogram.Bot) else None)
    raise ConfigError(f"{target} is a {type(app).__name__}. Name a {_WANTED}.")
