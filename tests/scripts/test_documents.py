"""The README's and the manual's examples print what they are shown to print."""

import re
import zlib

import numpy as np
import pytest

from support import safetensors_files
from support.manual import manual_sessions, replay
from support.settings import ROOT


def test_the_readme(fuse, run, tmp_path):
    blocks = re.findall(r"^```console\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    replay(run, "".join(blocks), tmp_path)


def rows_of(png):
    return zlib.decompressobj().decompress(png.partition(b"IDAT")[2])


def test_the_picture_in_the_readme_is_what_modelfs_draws(modelfs, tmp_path):
    """If the drawing has changed, copy heat-map.png from this test's folder to man/."""
    random = np.random.RandomState(0)
    weights = random.normal(size=(24, 4)) @ random.normal(size=(4, 64))
    weights[8], weights[16, 12], weights[19, 50] = 0, 500, np.nan
    model = safetensors_files.write(tmp_path / "m.safetensors", {"w": weights.astype("f4")})
    drawn = modelfs("cat", "--png", model, "w", text=False).stdout
    (tmp_path / "heat-map.png").write_bytes(drawn)
    assert rows_of(drawn) == rows_of((ROOT / "man/heat-map.png").read_bytes())


@pytest.mark.parametrize("session", manual_sessions())
def test_the_manual(fuse, run, tmp_path, session):
    replay(run, session, tmp_path)
