"""The bot that `tgbelt demo` runs. It has no token, no retries and no locks."""

import anyio

from worker_kit import Context, Worker

app = Worker()


@app.command("order")
async def order(ctx: Context) -> None:
    ctx.state["order"] = []
    ctx.reply("Which colour?")


@app.message()
async def text(ctx: Context) -> None:
    if "order" in ctx.state:
        fill_in_order(ctx)
    else:
        await take_note(ctx)


def fill_in_order(ctx: Context) -> None:
    ctx.state["order"].append(ctx.text)
    if len(ctx.state["order"]) == 1:
        ctx.reply("Which size?")
    else:
        colour, size = ctx.state.pop("order")
        ctx.reply(f"One {size} {colour} shirt is on its way.")


async def take_note(ctx: Context) -> None:
    ctx.state["notes"] = ctx.state.get("notes", 0) + 1
    await anyio.sleep(0.5)  # Stands for real work, and gives the demo something to interrupt.
    ctx.reply(f"{ctx.text}: saved as note {ctx.state['notes']}")
