"""Uses examples/nginx at the given address through OpenAI's client, and prints its embeddings."""

import json
import sys
from collections.abc import Callable
from typing import Any

import openai
import pydantic

URL = sys.argv[1]
TEXTS = ["a cat", "Börse [SEP]"]
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]

http_client = openai.DefaultHttpxClient(trust_env=False)
client = openai.OpenAI(base_url=f"{URL}/v1", api_key="none", max_retries=0, http_client=http_client)


class City(pydantic.BaseModel):
    name: str
    is_capital: bool


def chat(**options: object) -> Any:
    defaults = {"model": "any", "messages": QUESTION, "max_tokens": 7, "temperature": 0}
    return client.chat.completions.create(**defaults | options)


def post(path: str, body: object) -> Any:
    return client.post(path, body=body, cast_to=object)


def check_refusal(
    error_class: type, words: str, call: Callable, *arguments: object, **options: object
) -> openai.APIStatusError:
    try:
        call(*arguments, **options)
    except error_class as error:
        assert words in error.body["message"], error.body
        assert ".lua:" not in error.body["message"] and error.type == "invalid_request_error"
        return error
    raise AssertionError(f"no error with {words}")


def check_chat() -> None:
    whole = chat()
    text, usage = whole.choices[0].message.content, whole.usage
    assert (text, whole.choices[0].finish_reason) == (
        "The capital of France is Paris.",
        "length",
    ), whole
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (37, 7, 44), usage

    *chunks, last = chat(stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text
    assert [chunk.choices[0].finish_reason for chunk in chunks[-2:]] == [None, "length"]
    assert (last.choices, last.usage, len(chunks)) == ([], usage, 9), last

    parts = [{"role": "user", "content": [{"type": "text", "text": QUESTION[0]["content"]}]}]
    cut = chat(messages=parts, max_completion_tokens=2).choices[0]
    assert (cut.message.content, cut.finish_reason) == ("The capital", "length"), cut
    stopped = chat(stop=" is").choices[0]
    assert (stopped.message.content, stopped.finish_reason) == ("The capital of France", "stop")
    assert chat(logit_bias={"49": 100}, max_tokens=2).choices[0].message.content == "AA"


def check_formats() -> None:
    options = {"model": "any", "messages": QUESTION, "temperature": 0, "max_tokens": 40}
    message = client.chat.completions.parse(response_format=City, **options).choices[0].message
    assert "Paris" in message.parsed.name and list(json.loads(message.content))[0] == "name", (
        message
    )
    start = chat(response_format={"type": "json_object"}, max_tokens=2).choices[0].message.content
    assert start.startswith("{"), start


def check_other_paths() -> None:
    names = [model.id for model in client.models.list()]
    assert names == ["all-MiniLM-L6-v2", "SmolLM2-135M-Instruct", "ms-marco-MiniLM-L6-v2"], names

    documents = ["Pasta boils for ten minutes.", {"text": "Paris is the capital of France."}, "Hi."]
    body = {"query": QUESTION[0]["content"], "documents": documents, "return_documents": True}
    best, second = post("/rerank", body | {"top_n": 2})["results"]
    assert (best["index"], best["document"]) == (1, documents[1]), best
    assert 0 < second["relevance_score"] < 0.1 < 0.9 < best["relevance_score"] < 1

    for route, question in {
        "billing": "Can I get a refund?",
        "shipping": "When will my parcel arrive?",
        "support": "Why does the app crash?",
    }.items():
        assert post(f"{URL}/ask", {"question": question}) == {"route": route}, question


def check_errors() -> None:
    bad = openai.BadRequestError
    embed = client.embeddings.create
    error = check_refusal(bad, "entry 2 has 302 tokens", embed, model="", input=["a", "a " * 300])
    assert error.code == "context_length_exceeded", error.code
    assert (
        check_refusal(bad, "must be 384", embed, model="", input="a", dimensions=9).param
        == "dimensions"
    )
    check_refusal(bad, "a list of strings", embed, model="", input=[[1, 2]])
    check_refusal(bad, "1 to 2048 texts, but has 0", embed, model="", input=[])
    check_refusal(bad, '"float" or "base64"', embed, model="", input="a", encoding_format="hex")
    check_refusal(openai.APIStatusError, "256 kB", embed, model="", input="a" * 2**18)
    check_refusal(bad, "temperature must be", chat, temperature=-1, stream=True)
    check_refusal(bad, "messages must be", chat, messages=[])
    check_refusal(bad, '"n" can only be 1', chat, n=2)
    check_refusal(bad, '"tools" is not supported', chat, tools=[{"type": "function"}])
    check_refusal(bad, "must be a JSON object", post, "/rerank", [{}])
    check_refusal(bad, '"question" is missing', post, f"{URL}/ask", {})
    check_refusal(openai.NotFoundError, "no such path", client.files.list)
    check_refusal(openai.APIStatusError, "use GET", post, "/models", {})


for check in (check_chat, check_formats, check_other_paths, check_errors):
    check()
packed = client.embeddings.create(model="any", input=TEXTS)
plain = client.embeddings.create(model="any", input=TEXTS, encoding_format="float", dimensions=384)
assert [entry.index for entry in packed.data] == [0, 1] and packed.usage.total_tokens == 4 + 7, (
    packed.usage
)
print(json.dumps([entry.embedding for entry in packed.data + plain.data]))
