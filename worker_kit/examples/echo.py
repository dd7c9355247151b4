"""Say back whatever is said."""

from worker_kit import Context, Worker

app = Worker()


@app.command("start")
async def start(ctx: Context) -> None:
    ctx.reply("Write something, and I will say it back.")


@app.message()
async def echo(ctx: Context) -> None:
    ctx.reply(ctx.text)
