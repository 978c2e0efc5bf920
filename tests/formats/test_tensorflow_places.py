"""The ways in which a TensorFlow model can be named."""

import shutil

import pytest

from support.models import fixture

DATA = ".data-00000-of-00001"


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("net_savedmodel", "saved_model.pb"),
        ("net_savedmodel", "keras_metadata.pb"),
        ("net_savedmodel", "variables"),
        ("net_savedmodel", "variables/variables"),
        ("net_savedmodel", "variables/variables.index"),
        ("net_savedmodel", "variables/variables" + DATA),
        ("tf114_saved_model_pbtxt", "saved_model.pbtxt"),
        ("tf215_ckpt_keras", "checkpoint"),
        ("tf215_ckpt_keras", "ckpt-1"),
        ("tf215_ckpt_keras", "ckpt-1.index"),
        ("tf215_ckpt_keras", "ckpt-1" + DATA),
    ],
)
def test_a_part_leads_to_the_whole(name, part, modelfs):
    assert modelfs("ls", fixture(name) / part).stdout == modelfs("ls", fixture(name)).stdout


@pytest.mark.parametrize("name", ["tf114_ckpt_adam", "tf114_ckpt_v1_format"])
def test_every_file_of_a_tf1_checkpoint_leads_to_it(name, modelfs):
    listings = {modelfs("ls", path).stdout for path in fixture(name).iterdir()}
    assert listings == {modelfs("ls", fixture(name)).stdout}


def test_a_saved_model_is_known_by_its_content(copy_model, modelfs):
    model = copy_model("net_savedmodel")
    (model / "saved_model.pb").rename(model / "EXPORT.BIN")
    assert modelfs("ls", model).stdout == modelfs("ls", fixture("net_savedmodel")).stdout


@pytest.fixture
def two_checkpoints(tmp_path):
    for name, prefix in [("tf215_ckpt_kinds", "nété-2"), ("tf215_ckpt_keras", "ckpt-1")]:
        for suffix in [".index", DATA]:
            shutil.copy(fixture(name) / ("ckpt-1" + suffix), tmp_path / (prefix + suffix))
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        'model_checkpoint_path: "nété-2"\r\nall_model_checkpoint_paths: "ckpt-1"\r\n',
        r'model_checkpoint_path: "/home/other/run/n\303\251t\303\251-2"',
        r'model_checkpoint_path: "C:\\Users\\other\\nété-2"',
        r'model_checkpoint_path: "C:\run\nété-2"',
        "\ufeffmodel_checkpoint_path:'../../nété-2'",
    ],
)
def test_a_state_file_picks_a_checkpoint_by_base_name(line, two_checkpoints, modelfs):
    (two_checkpoints / "checkpoint").write_bytes(line.encode())
    expected = modelfs("ls", fixture("tf215_ckpt_kinds")).stdout
    assert modelfs("ls", two_checkpoints).stdout == expected


def test_a_stale_state_file_picks_none_of_several_checkpoints(two_checkpoints, modelfs):
    (two_checkpoints / "checkpoint").write_text('model_checkpoint_path: "gone-9"\n')
    several = modelfs("ls", two_checkpoints / "checkpoint", status=2).stderr
    assert "ckpt-1.index" in several and "nété-2.index" in several
    paths = modelfs("ls", two_checkpoints).stdout.splitlines()
    assert {path.split("/")[0] for path in paths} == {"ckpt-1", "nété-2"}


@pytest.mark.parametrize("part", [".", "checkpoint"])
def test_a_stale_state_file_leads_to_the_only_checkpoint(part, two_checkpoints, modelfs):
    (two_checkpoints / "checkpoint").write_text('model_checkpoint_path: "gone-9"\n')
    for path in two_checkpoints.glob("nété-2.*"):
        path.unlink()
    expected = modelfs("ls", fixture("tf215_ckpt_keras")).stdout
    assert modelfs("ls", two_checkpoints / part).stdout == expected


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("checkpoint", b'model_checkpoint_path: "a/gone"', "'gone', which is not beside it"),
        ("saved_model.cpb", b"\x83\xaf\x70\xd1", "chunked SavedModel, which modelfs does not read"),
        ("lone" + DATA, b"\0\0\0\0", "lone.index is missing"),
        ("lone.meta", b"\x0a\x00", "lone.index is missing"),
        ("lone", fixture("tf215_ckpt_keras") / "ckpt-1.index", "call it PREFIX.index"),
    ],
)
def test_a_part_without_its_model_is_named(name, content, problem, tmp_path, modelfs):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.read_bytes())
    assert problem in modelfs("ls", tmp_path, status=2).stderr
