import os

import pytest

pytest.register_assert_rewrite("faults.trial")

from contract.edits import CASES  # noqa: E402

from .trial import Trial  # noqa: E402


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("only root can mount under seccomp, or mount a small disk")


@pytest.fixture
def trial(request, modelfs, judge, tmp_path):
    """trial("hdf5-rename") sets up that case of contract/edits.py."""

    def start(name):
        if CASES[name].edit.change:
            request.getfixturevalue("fuse")
            request.getfixturevalue("root")
        return Trial(CASES[name], modelfs, judge(CASES[name].format.judge), tmp_path)

    return start
