"""Calls functions in a framework's own Python, which is started once and kept."""

import json
import os
import select
import subprocess
import tempfile

from .settings import LOADERS, PATIENCE, TESTS

ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONNOUSERSITE": "1",
    "PYTHONPATH": str(TESTS / "loaders"),
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # One thread makes sums repeatable, and the models are tiny.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
}


class JudgeError(Exception):
    """The judge's function raised. The text is "Type: message"; the cause holds its traceback."""


class Judge:
    """`judge("module.function", *args, **kwargs)` runs that function of tests/loaders/judges/."""

    def __init__(self, name):
        self.name = name
        self.python = LOADERS / name / "bin" / "python"
        self._process = None
        self._output = tempfile.TemporaryFile()  # noqa: SIM115

    def __call__(self, function, *args, **kwargs):
        reply = self._ask(json.dumps([function, args, kwargs], default=os.fspath))
        if "error" in reply:
            raise JudgeError(reply["error"]) from RuntimeError(reply["traceback"])
        return reply["result"]

    def _ask(self, request):
        if self._process is None:
            self._start()
        print(request, file=self._process.stdin, flush=True)
        answered = select.select([self._process.stdout], [], [], PATIENCE)[0]
        line = self._process.stdout.readline() if answered else ""
        if not line:
            self.stop()
            self._output.seek(0)
            last_words = self._output.read()[-4000:].decode(errors="replace")
            raise RuntimeError(f"{self.name} died or hung on {request[:200]}:\n{last_words}")
        return json.loads(line)

    def _start(self):
        self._process = subprocess.Popen(
            [self.python, "-m", "judges"],
            env={**os.environ, **ENVIRONMENT},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            text=True,
        )

    def stop(self):
        """Ends the process. The next call starts a fresh one."""
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None
