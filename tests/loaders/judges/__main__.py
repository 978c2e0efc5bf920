"""Serves support/judge.py: a line of JSON in, a line out. Runs under Python 3.7 and later."""

import importlib
import json
import os
import sys
import traceback


def plain(value):
    """What JSON lacks: bytes become text, and NumPy's arrays and scalars lists and numbers."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value.tolist()


def answer(request):
    name, args, kwargs = json.loads(request)
    module, function = name.rsplit(".", 1)
    # A judge that is missing or cannot be imported must not pass for a refusal by the framework.
    call = getattr(importlib.import_module("judges." + module), function)
    try:
        reply = {"result": call(*args, **kwargs)}
    except Exception as error:
        reply = {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
    return json.dumps(reply, default=plain)


def main():
    # The frameworks print to standard output, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for request in sys.stdin:
        print(answer(request), file=replies, flush=True)


main()
