"""Telegram in memory: chats, files, limits and faults. The simulator and TestBot both call it."""
