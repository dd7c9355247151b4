"""What a long-running command has around its work: logs, signals, the admin port, the bot's code."""
