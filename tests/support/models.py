"""The models example on the shared server, with a stand-in for an OpenAI-compatible upstream."""

import json
from pathlib import Path

import openai

EXAMPLE = Path(__file__).parents[2] / "examples" / "models"
KEY = "sk-hosted-4be1907cd2a85f63"
HELLO = [{"role": "user", "content": "Say hello."}]
USAGE = {"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13}
DONE = b"data: [DONE]\n\n"
_HEADING = {"id": "chatcmpl-1", "created": 1, "model": "upstream-model"}


def completion(text="Hello there.", usage=USAGE):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    return _HEADING | {"object": "chat.completion", "choices": [choice], "usage": usage}


def event(**fields):
    body = _HEADING | {"object": "chat.completion.chunk", "choices": []} | fields
    return f"data: {json.dumps(body)}\n\n".encode()


def chunk(finish_reason=None, index=0, **delta):
    return event(choices=[{"index": index, "delta": delta, "finish_reason": finish_reason}])


def ending(reason="stop", usage=USAGE):
    return chunk(reason) + (event(usage=usage) if usage else b"") + DONE


def streaming(*events):
    return lambda request: (200, (each for each in events))


def say_hello(request):
    if "/customers/" in request.path:
        return 200, {"name": "Example Ltd"}
    if not request.json.get("stream"):
        return 200, completion()
    pieces = [chunk(content=piece) for piece in ("Hello", " there", ".")]
    return streaming(chunk(role="assistant", content=""), *pieces, ending())(request)


def text_of(chunks):
    return "".join(each.choices[0].delta.content or "" for each in chunks if each.choices)


def install(remit):
    """Adds the example to the repo's working tree."""
    deployment = remit.deployment
    for file in EXAMPLE.glob("[acp]*/*.yaml"):
        text = file.read_text()
        for name in ("HOSTED", "ONSITE", "CRM"):
            text = text.replace(f"${{{name}_URL}}", f"${{BILLING_URL}}/{name.lower()}")
        deployment.repo.write(file.relative_to(EXAMPLE), text)
    deployment.give_secret("HOSTED_KEY", KEY)
    deployment.upstream.answer = say_hello


class Analyst:
    """One run of the example's agent. Its client retries as it does by default."""

    def __init__(self, remit, token=None):
        self.remit, self.token = remit, token or remit.agent_token(agent="analyst")
        self.client = openai.OpenAI(base_url=f"{remit.url}/v1", api_key=self.token)

    def ask(self, model="cheap", messages=HELLO, key=None, **options):
        headers = {"Idempotency-Key": key} if key else None
        create = self.client.chat.completions.create
        return create(model=model, messages=messages, extra_headers=headers, **options)

    def refused(self, *arguments, **options):
        try:
            self.ask(*arguments, **options)
        except openai.APIStatusError as error:
            return error
        raise AssertionError("It was answered.")

    def details(self, type):
        """Of each such event since the test began."""
        return [each["details"] for each in self.remit.events(details=True) if each["type"] == type]
