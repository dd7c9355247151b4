"""What tgbelt knows of Telegram: its updates, its methods, its answers, and how to call it."""
