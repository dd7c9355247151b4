"""Inline keyboards, checked in the handler rather than refused by Telegram later."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

if TYPE_CHECKING:
    from worker_kit.types import InlineKeyboardButton, InlineKeyboardMarkup

Button: TypeAlias = "str | tuple[str, str] | InlineKeyboardButton | dict[str, Any]"


def keyboard(*rows: "Button | Sequence[Button]") -> "InlineKeyboardMarkup":
    """A `reply_markup`. A row is a list of buttons, or one button.

    A button is `(label, data)`, a label that is its own data, or a dict as the Bot API describes it.
    """
    built = [[_button(button) for button in _buttons(row)] for row in rows]
    if any(len(row) > 8 for row in built) or sum(map(len, built)) > 100:
        raise ValueError("Telegram shows up to 8 buttons in a row and 100 in a keyboard.")
    return {"inline_keyboard": built}


def _buttons(row: Any) -> Sequence[Any]:
    is_pair = isinstance(row, tuple) and len(row) == 2 and isinstance(row[0], str)
    return [row] if is_pair or isinstance(row, str | dict) else list(row)


def _button(button: Button) -> "InlineKeyboardButton":
    if not isinstance(button, dict):
        label, data = (button, button) if isinstance(button, str) else button
        button = {"text": label, "callback_data": data}
    if not isinstance(button.get("text"), str) or not button["text"].strip():
        raise ValueError(f"The button {button!r} needs a label.")
    data = button.get("callback_data", "-")
    if not isinstance(data, str) or not 1 <= len(data.encode(errors="replace")) <= 64:
        raise ValueError(f"The data of button {button['text']!r} must be a string of 1 to 64 bytes.")
    return cast("InlineKeyboardButton", button)
