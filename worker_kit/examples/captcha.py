"""Mute whoever joins a group until they solve a sum, and remove them if they fail or take too long.

The bot must be an administrator. A `chat_member` update is in the lane of the member, whoever added
them, so the join, the press and the timer share one state.
"""

import os
import random
from typing import cast

from worker_kit import Context, TelegramError, Worker, keyboard
from worker_kit.types import ChatMember, ChatMemberUpdated, ChatPermissions

SECONDS = float(os.environ.get("CAPTCHA_SECONDS", "60"))

app = Worker()


def is_in(member: ChatMember) -> bool:
    if member["status"] == "restricted":
        return member["is_member"]
    return member["status"] in ("member", "administrator", "creator")


def has_joined(ctx: Context) -> bool:
    change: ChatMemberUpdated = ctx.data
    # One who comes back restricted is left alone, or solving the sum would lift an administrator's mute.
    return not is_in(change["old_chat_member"]) and change["new_chat_member"]["status"] == "member"


@app.on("chat_member", when=has_joined)
async def challenge(ctx: Context) -> None:
    try:
        await restrict(ctx, allowed=False)
    except TelegramError as error:
        ctx.reply(f"I cannot check newcomers: {error.description}")
        return
    # Seeded, so that a rerun asks for the same message and it is not sent twice.
    dice = random.Random(ctx.key)
    sums = dice.sample(range(5, 20), 4)
    right, first = dice.choice(sums), dice.randint(1, 4)
    name = ctx.data["new_chat_member"]["user"]["first_name"]
    sent = await ctx.reply(
        f"{name}, what is {first} + {right - first}? You have {SECONDS:g} seconds.",
        reply_markup=keyboard([(str(each), f"sum:{each}") for each in sums]),
    )
    ctx.state = {"right": str(right), "message_id": sent["message_id"]}
    ctx.schedule("too_late", after=SECONDS)


@app.button("sum:")
async def press(ctx: Context) -> None:
    if ctx.state.get("message_id") != ctx.message["message_id"]:
        ctx.answer("This sum is for someone else.")
    elif ctx.args == ctx.state["right"]:
        ctx.answer("Welcome!")
        await restrict(ctx, allowed=True)
        clear(ctx)
    else:
        await remove(ctx)


@app.timer("too_late")
async def remove(ctx: Context) -> None:
    ctx.api.ban_chat_member(chat_id=ctx.chat_id, user_id=ctx.user_id)
    ctx.api.unban_chat_member(chat_id=ctx.chat_id, user_id=ctx.user_id, only_if_banned=True)
    clear(ctx)


def clear(ctx: Context) -> None:
    ctx.api.delete_message(chat_id=ctx.chat_id, message_id=ctx.state["message_id"])
    ctx.unschedule("too_late")
    ctx.state.clear()


async def restrict(ctx: Context, *, allowed: bool) -> None:
    # Telegram lifts a restriction only when every permission is granted.
    permissions = cast(ChatPermissions, dict.fromkeys(ChatPermissions.__annotations__, allowed))
    await ctx.api.restrict_chat_member(chat_id=ctx.chat_id, user_id=ctx.user_id, permissions=permissions)
