"""The README's and the manual's examples print what they are shown to print."""

import re

import pytest

from support.manual import manual_sessions, replay
from support.settings import ROOT


def test_the_readme(fuse, run, tmp_path):
    blocks = re.findall(r"^```console\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    replay(run, "".join(blocks), tmp_path)


@pytest.mark.parametrize("session", manual_sessions())
def test_the_manual(fuse, run, tmp_path, session):
    replay(run, session, tmp_path)
