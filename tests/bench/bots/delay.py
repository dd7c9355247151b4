"""The handler time that the trials ask for."""

import asyncio


async def pause(text):
    """Wait for the milliseconds at the end of the text."""
    if not text.endswith(" 0"):
        await asyncio.sleep(int(text.split()[-1]) / 1000)
