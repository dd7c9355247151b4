"""Make the calls that handlers asked for: in lane order, at Telegram's pace, through its troubles."""

from dispatcher.role import run

__all__ = ["run"]
