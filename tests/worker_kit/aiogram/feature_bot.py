"""An aiogram bot that does what real ones do. Its Bot's own session leads nowhere but the simulator."""

import asyncio
import os
from datetime import timedelta

from aiogram import Bot, Dispatcher, F, Router
from aiogram.client.default import DefaultBotProperties
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.exceptions import TelegramForbiddenError
from aiogram.filters import Command, ExceptionTypeFilter
from aiogram.fsm.context import FSMContext
from aiogram.fsm.scene import Scene, SceneRegistry, on
from aiogram.fsm.state import State, StatesGroup
from aiogram.fsm.storage.base import StorageKey
from aiogram.fsm.storage.memory import MemoryStorage, SimpleEventIsolation
from aiogram.types import BufferedInputFile, FSInputFile, InputMediaDocument, LabeledPrice, URLInputFile
from aiogram.utils.chat_action import ChatActionSender
from aiogram.utils.keyboard import InlineKeyboardBuilder, ReplyKeyboardBuilder

from worker_kit.aiogram import adapt

ADMIN = 999


def make_bot(token, **options):
    server = TelegramAPIServer.from_base(os.environ["TGBELT_API_URL"])
    return Bot(token, session=AiohttpSession(api=server), **options)


# The simulator refuses this token, so a call that bypassed the belt would fail.
bot = make_bot("1:not-the-token", default=DefaultBotProperties(parse_mode="HTML"))
storage = MemoryStorage()
dp = Dispatcher(storage=storage, events_isolation=SimpleEventIsolation(), greeting="Hi")
router, late = Router(), Router()
dp.include_router(router)
app = adapt(dp, bot, albums=True, greeting="Hello")
tasks = set()
methods = []


def start_task(work):
    tasks.add(asyncio.create_task(work))


@bot.session.middleware
async def note_method(make_request, bot, method):
    methods.append(method.__api_method__)
    return await make_request(bot, method)


@dp.update.outer_middleware
async def add_shout(handler, event, data):
    return await handler(event, data | {"shout": str.upper})


@dp.startup()
async def started(dispatcher, bot, greeting):
    dispatcher.include_router(late)
    await bot.delete_webhook(drop_pending_updates=True)
    await bot.set_webhook("https://bot.example/secret-path")
    await bot.send_message(ADMIN, f"{greeting}, {bot.id}")


@dp.shutdown()
async def stopped(bot):
    await bot.send_message(ADMIN, "Bye")


@router.message(lambda message: message.text == "hi" and {"name": message.from_user.id})
async def returned(message, name, greeting, shout):
    return message.answer(shout(f"{greeting} {name}"))


@router.message(Command("direct"))
async def direct(message):
    await bot.send_message(message.chat.id, "module")
    await message.answer(methods[-1])
    await make_bot(f"{bot.id}:made-late").send_message(message.chat.id, "late")
    await asyncio.to_thread(asyncio.run, bot.send_message(message.chat.id, "thread"))
    await make_bot("2:another").send_message(message.chat.id, "stranger")


@router.message(Command("tell"))
async def tell(message, command):
    try:
        await bot.send_message(int(command.args), "psst")
    except TelegramForbiddenError as error:
        await message.answer(error.message)


@router.message(Command("fail"))
async def fail(message, command, state):
    await state.update_data(failed=True)
    raise (KeyError if command.args == "caught" else ValueError)(command.args)


@dp.errors(ExceptionTypeFilter(KeyError))
async def caught(event):
    await event.update.message.answer(f"Caught {event.exception}")


@router.message(Command("show"))
async def show(message, state):
    await message.answer(f"{await state.get_state()} {await state.get_data()}", parse_mode=None)


@router.message(Command("invite"))
async def invite(message, command):
    user = int(command.args)
    theirs = FSMContext(storage, StorageKey(bot.id, user, user))
    await theirs.update_data(invited=await theirs.get_value("invited", 0) + 1)


@router.message(Command("later"))
async def later(message, state):
    async def work():
        data = await state.update_data(task=await state.get_value("handler") + 1)
        await message.answer(str(data))

    await state.update_data(handler=1)
    start_task(work())


@router.message(Command("overlap"))
async def overlap(message):
    async def work():
        sent = await message.answer("first")
        await message.answer(f"after {sent.text}")

    start_task(work())
    await asyncio.sleep(0)  # the task's first call leaves, and the handler ends before its result


@router.message(Command("menu"))
async def menu(message):
    await message.answer(
        "Menu", reply_markup=InlineKeyboardBuilder().button(text="Go", callback_data="go").as_markup()
    )


@late.callback_query(F.data == "go")
async def pressed(query):
    answered = await query.answer()
    same = await query.message.edit_text("Menu", reply_markup=query.message.reply_markup)
    await same.edit_text(f"{same.text} {answered}")


@router.message(Command("files"))
async def files(message, command):
    await message.answer_document(FSInputFile(__file__))
    await message.answer_media_group(
        [
            InputMediaDocument(media=BufferedInputFile(b"one", "one.txt")),
            InputMediaDocument(media=URLInputFile(command.args, filename="two.txt")),
        ]
    )


@router.message(F.media_group_id)
async def album_of(message, album):
    await album[-1].answer(" ".join(each.caption for each in album))


@router.message(F.document)
async def reverse(message):
    content = (await bot.download(message.document)).read()
    await message.answer_document(BufferedInputFile(content[::-1], "reversed.bin"))


@router.message(Command("buy"))
async def buy(message):
    await message.answer_invoice("Hat", "A hat", "hat", "XTR", [LabeledPrice(label="Hat", amount=5)])


@router.pre_checkout_query()
async def checkout(query, state):
    await state.update_data(paying=query.invoice_payload)
    await query.answer(ok=True)


@router.message(F.successful_payment)
async def paid(message):
    await bot.refund_star_payment(message.from_user.id, message.successful_payment.telegram_payment_charge_id)
    await message.answer("Refunded")


@router.message(Command("rerun"))
async def rerun(message):
    """Asks for what differs from run to run: a cached getMe, chat actions, a time, an attach:// name."""
    async with ChatActionSender.typing(bot=bot, chat_id=message.chat.id):
        await bot.me()
        await message.answer_poll("When?", ["Now", "Never"], close_date=timedelta(minutes=5))
        await message.answer_document(BufferedInputFile(b"same", "same.txt"))
    await message.answer("Done")


class Form(StatesGroup):
    colour = State()
    size = State()


@router.message(Command("form"))
async def form(message, state):
    await state.set_state(Form.colour)
    await message.answer("Colour?", reply_markup=ReplyKeyboardBuilder().button(text="red").as_markup())


@router.message(Form.colour)
async def colour(message, state):
    await state.update_data(answers={1: message.text}, first=message)
    await state.set_state(Form.size)
    await message.answer("Size?")


@router.message(Form.size)
async def size(message, state):
    data = await state.get_data()
    await state.clear()
    await data["first"].reply(f"{data['answers'][1]} {message.text}")


class Steps(Scene, state="steps"):
    @on.message.enter()
    async def ask(self, message, step=0):
        await self.wizard.update_data(step=step)
        await message.answer(f"Step {step}")

    @on.message(F.text == "next")
    async def forward(self, message):
        await self.wizard.retake(step=await self.wizard.get_value("step") + 1)

    @on.message(F.text == "back")
    async def back(self, message):
        await self.wizard.back(step=await self.wizard.get_value("step") - 1)


router.message.register(Steps.as_handler(), Command("steps"))
SceneRegistry(dp).add(Steps)


@late.message(F.text)
async def echo(message):
    await message.answer(message.text)
