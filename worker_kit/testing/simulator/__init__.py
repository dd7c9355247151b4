"""The model of Telegram behind real HTTP, with a webhook and long polling."""
