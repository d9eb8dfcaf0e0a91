"""An OpenAI-compatible server that answers at once, so that only the gateway's time is left."""

import asyncio
import json
import sys
from contextlib import AbstractContextManager

from aiohttp import web

from bench.processes import LOOPBACK, served

TOKENS = 200
WORD = "word"
_PAUSE = 0.005  # After the first token, so that it travels alone, as from a real model.
_HEADING = {"id": "chatcmpl-1", "created": 1, "model": "instant"}
_USAGE = {"prompt_tokens": 20, "completion_tokens": TOKENS}


def model_upstream() -> AbstractContextManager[str]:
    return served("bench.model_upstream")


def _answer(**choice: object) -> str:
    usage = _USAGE if choice.get("finish_reason") else None
    return json.dumps(_HEADING | {"choices": [{"index": 0} | choice], "usage": usage})


_TEXT = f"{WORD} " * TOKENS
_WHOLE = _answer(message={"role": "assistant", "content": _TEXT}, finish_reason="stop")
_PIECE = f"data: {_answer(delta={'content': f'{WORD} '})}\n\n".encode()
_END = f"data: {_answer(delta={}, finish_reason='stop')}\n\ndata: [DONE]\n\n".encode()


async def _complete(request: web.Request) -> web.StreamResponse:
    if b'"stream"' not in await request.read():
        return web.json_response(text=_WHOLE)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    await response.write(_PIECE)
    await asyncio.sleep(_PAUSE)
    await response.write_eof(_PIECE * (TOKENS - 1) + _END)
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**23)
    app.router.add_route("*", "/{path:.*}", _complete)
    web.run_app(app, host=LOOPBACK, port=int(sys.argv[1]), print=None, access_log=None)
