"""Take updates from Telegram and put them on the belt."""

from ingest.webhook import Webhook, create_app

__all__ = ["Webhook", "create_app"]
