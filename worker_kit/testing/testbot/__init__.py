"""A bot's handlers on a belt in memory, calling the model of Telegram."""
