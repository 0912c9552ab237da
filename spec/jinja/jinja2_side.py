"""Renders the cases of a JSON file with jinja2, as transformers sets it up, into a second file."""

import json
import sys
from pathlib import Path

from transformers.utils.chat_template_utils import _compile_jinja_template


def render(case: dict) -> dict:
    try:
        template = _compile_jinja_template(case["source"])
        return {"text": template.render(**json.loads(case["variables"]))}
    except Exception as error:
        return {"error": repr(error)}


cases = json.loads(Path(sys.argv[1]).read_bytes())
Path(sys.argv[2]).write_text(json.dumps([render(case) for case in cases]))
