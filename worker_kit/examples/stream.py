"""An answer that grows as it is written, and that /cancel stops."""

import asyncio
from collections.abc import AsyncIterator

from worker_kit import Context, Worker

app = Worker(timeout=120)


async def think(question: str) -> AsyncIterator[str]:
    """Stands for a language model: it gives the question's words back in Markdown, ten a second."""
    for word in ["**You", "asked:**", *question.split()[:600]]:
        yield f"{word} "
        await asyncio.sleep(0.1)


@app.command("start")
async def start(ctx: Context) -> None:
    ctx.reply("Ask me something long. /cancel stops the answer.")


# Without `interrupt`, /cancel would wait its turn behind the answer.
@app.command("cancel", interrupt=True)
async def cancel(ctx: Context) -> None:
    ctx.reply("Stopped.")


@app.message()
async def answer(ctx: Context) -> None:
    async with ctx.stream(parse_mode="CommonMark") as out:
        async for piece in think(ctx.text):
            out.write(piece)
