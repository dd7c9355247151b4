"""Formatted text: parsed once into text and entities, by Telegram's rules. Pure."""
