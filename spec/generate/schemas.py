"""Makes random JSON schemas, and checks texts against them. A job is a line of JSON:

{"count": N}                      gives N schemas as JSON texts
{"cases": [[SCHEMA, TEXT], ...]}  gives a complaint for each text that does not fit
"""

import json
import random
import sys
from collections.abc import Iterator

from jsonschema import Draft202012Validator as Validator

NAMES = ["a", "ab", "name", "é", "東", 'q"', "a\nb", "", "\\"]
LITERALS = [None, True, False, 0, 1, 12, -1.5, 1e30, "", "a", "ab", 'é"\n', [], [1], {}, {"a": 1}]
BOUNDS = [-1000, -7, -0.25, 0, 0.001, 1, 9.5, 10, 99, 12345, 2**53]
rng = random.Random(1)


def some(**keywords: object) -> dict:
    return {name: value for name, value in keywords.items() if rng.random() < 0.5}


def scalar() -> dict:
    low, high = sorted(rng.sample(BOUNDS, 2))
    limits = {rng.choice(["minimum", "exclusiveMinimum"]): low}
    limits[rng.choice(["maximum", "exclusiveMaximum"])] = high
    return rng.choice(
        [
            {"type": rng.choice(["integer", "number"]), **some(**limits)},
            {"type": "string", **some(minLength=rng.randint(0, 3), maxLength=rng.randint(3, 6))},
            {"type": "string", "format": rng.choice(["date", "uuid", "email"])},
            {"type": rng.sample(["null", "boolean", "integer", "number", "string"], 2)},
            {"enum": rng.sample(LITERALS, 5), **some(type=["string", "number", "array"])},
            {"const": rng.choice(LITERALS)},
        ]
    )


def array(depth: int) -> dict:
    bounds = some(minItems=rng.randint(0, 2), maxItems=rng.randint(2, 4))
    return {"type": "array", "items": part(depth), **bounds, **some(prefixItems=[part(depth)])}


def record(depth: int) -> dict:
    names = rng.sample(NAMES, 4)
    return {
        "type": "object",
        "properties": {name: part(depth) for name in names[:3]},
        **some(required=rng.sample(names, 2), additionalProperties=part(depth)),
    }


def part(depth: int) -> dict | bool:
    chance = rng.random()
    if chance < 0.1:
        return rng.choice([True, False, {"$ref": "#/$defs/shared"}, {"$ref": "#"}])
    return scalar() if depth == 0 or chance < 0.5 else compound(depth - 1)


def compound(depth: int) -> dict:
    chance = rng.random()
    if chance < 0.2:
        return {"anyOf": [part(depth) for _ in range(rng.randint(1, 3))]}
    maker = rng.choice([array, record])
    return {"allOf": [maker(0), maker(0)]} if chance < 0.3 else maker(depth)


def schema() -> str:
    top = scalar() if rng.random() < 0.2 else compound(1)
    return json.dumps({**top, "$defs": {"shared": rng.choice([scalar(), record(0)])}})


def complaints(cases: list) -> Iterator[str]:
    for schema_text, text in cases:
        try:
            value = json.loads(text)
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # no lone surrogate
            validator = Validator(json.loads(schema_text), format_checker=Validator.FORMAT_CHECKER)
            validator.validate(value)
        except Exception as error:
            yield f"{text} under {schema_text}: {error}"


for line in sys.stdin:
    job = json.loads(line)
    result = complaints(job["cases"]) if "cases" in job else (schema() for _ in range(job["count"]))
    print(json.dumps({"result": list(result)}), flush=True)
