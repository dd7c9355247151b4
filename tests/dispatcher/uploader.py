from worker_kit import Upload, Worker

app = Worker()


@app.message()
async def file_then_text(ctx):
    ctx.call("sendDocument", chat_id=ctx.chat_id, document=Upload(b"file"))
    ctx.reply("there")
