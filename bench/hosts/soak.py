"""Sends examples/nginx mixed requests, and fails if its memory grows or a job is left.

A tenth of the requests are malformed or abandoned. It needs the example's three models.
"""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

from bench.harness.options import parser_for, positive
from bench.hosts.gateway import WORDS, Gateway, chat_request, running

CLIENTS, REPORTS = 8, 10
CHAT, EMBEDDINGS = "/v1/chat/completions", "/v1/embeddings"


def sentence(dice: random.Random, most: int = 12) -> str:
    return " ".join(dice.sample(WORDS, dice.randint(1, most)))


def valid_request(dice: random.Random) -> tuple[str, dict]:
    texts = [sentence(dice) for _ in range(dice.randint(1, 3))]
    chat = chat_request(texts[0], max_tokens=dice.randint(1, 6), stream=dice.random() < 0.5)
    requests = [
        (EMBEDDINGS, {"input": texts, "encoding_format": dice.choice(["float", "base64"])}),
        ("/v1/rerank", {"query": sentence(dice), "documents": texts}),
        ("/ask", {"question": texts[0]}),
        (CHAT, chat),
        (CHAT, chat | {"response_format": {"type": "json_object"}}),
    ]
    return dice.choices(requests, weights=[70, 15, 7, 6, 2])[0]


def malformed_request(dice: random.Random) -> tuple[str, object]:
    path, body = valid_request(dice)
    return dice.choice(
        [
            (path, json.dumps(body)[:-1]),
            (path, dict.fromkeys(body, 7)),
            (EMBEDDINGS, {"input": ["short", "long " * 300]}),
            (CHAT, chat_request("long " * 9000)),
            (CHAT, chat_request("a", temperature=-1)),
        ]
    )


def abandon(gateway: Gateway, dice: random.Random) -> None:
    """Asks for far more than it waits for."""
    path, body = dice.choice(
        [
            (CHAT, chat_request(sentence(dice), stream=dice.random() < 0.5, max_tokens=2000)),
            (EMBEDDINGS, {"input": [sentence(dice) for _ in range(20)]}),
        ]
    )
    connection = gateway.connect()
    connection.request("POST", path, json.dumps(body))
    time.sleep(dice.uniform(0, 0.05))
    connection.close()


def send(gateway: Gateway, seed: int) -> None:
    dice = random.Random(seed)
    draw = dice.random()
    if draw < 0.05:
        return abandon(gateway, dice)
    path, body = malformed_request(dice) if draw < 0.1 else valid_request(dice)
    status, answer = gateway.ask(path, body)
    if status != (400 if draw < 0.1 else 200) or ('{"error"' in answer) != (draw < 0.1):
        raise SystemExit(f"{path} {str(body)[:200]} got {status} {answer[:200]}")


def jobs_left(gateway: Gateway) -> int:
    gateway.ask(EMBEDDINGS, {"input": "last"})  # nginx has then seen each earlier client leave
    return json.loads(gateway.ask("/health")[1])["jobs"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--requests", type=positive, default=10000)
    parser.add_argument("--most-growth", type=float, default=8, help="in MB")
    args = parser.parse_args()
    batch, sizes = args.requests // REPORTS, []
    with running() as gateway, ThreadPoolExecutor(CLIENTS) as clients:
        for done in range(batch, args.requests + 1, batch):
            list(clients.map(send, [gateway] * batch, range(done - batch, done)))
            jobs = jobs_left(gateway)
            sizes.append(gateway.megabytes())
            files = gateway.open_files()
            print(
                f"{done} requests: {sizes[-1]:.1f} MB, {files} open files, {jobs} jobs", flush=True
            )
            if jobs > 0:
                raise SystemExit("a job is left")
    # Garbage comes and goes, but a leak raises the least size.
    if min(sizes[-3:]) > min(sizes[1:4]) + args.most_growth:
        raise SystemExit("memory has grown")


if __name__ == "__main__":
    main()
