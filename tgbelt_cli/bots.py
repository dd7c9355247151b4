"""Find the bot that MODULE:ATTRIBUTE names."""

import functools
import importlib
import os
import sys

from tgbelt_core.errors import ConfigError
from worker_kit import Worker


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
        raise ConfigError(f"The module {module_name!r} has no {attribute!r}. Name its Worker.") from None
    if not isinstance(app, Worker):
        raise ConfigError(f"{target} is a {type(app).__name__}. Name a worker_kit.Worker.")
    return app
