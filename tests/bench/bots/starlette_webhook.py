"""The webhook for peers that bring none, or a slower one."""

import uvicorn
from peer_settings import PORT, READY, SECRET
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route


async def serve(take):
    """Answer each update once `take` has returned from its bytes."""

    async def webhook(request):
        if request.headers.get("x-telegram-bot-api-secret-token") != SECRET:
            return Response(status_code=403)
        await take(await request.body())
        return Response()

    config = uvicorn.Config(
        Starlette(routes=[Route("/webhook", webhook, methods=["POST"])]),
        host="127.0.0.1",
        port=PORT,
        http="httptools",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    print(READY)
    await uvicorn.Server(config).serve()
