"""modelfs convert and modelfs cp read and write PyTorch files and .npz."""

import h5py
import pytest

from support.models import fixture


def test_a_folder_of_pickles_becomes_one_of_safetensors(tmp_path, modelfs, torch):
    old, new = fixture("sharded_bin"), tmp_path / "safe"
    modelfs("convert", f"{old}/", f"{new}/")
    assert sorted(path.name for path in new.iterdir()) == ["config.json", "model.safetensors"]
    assert torch("pytorch.from_pretrained", new) == torch("pytorch.from_pretrained", old)


def test_a_state_dict_and_its_safetensors_twin_do_not_differ(tmp_path, mount, run, torch):
    torch("pytorch.save_twin", fixture("net.pt"), tmp_path / "twin.safetensors")
    done = run("diff", "-r", mount(fixture("net.pt")), mount(tmp_path / "twin.safetensors"))
    assert done.stdout == ""


@pytest.mark.parametrize("name", ["dtypes.pt", "views.pt", "tied.pt", "net_bigendian.pt"])
def test_a_written_state_dict_has_the_same_tensors(tmp_path, modelfs, torch, name):
    modelfs("convert", fixture(name), tmp_path / "new.pth")
    for judge in ("pytorch.hashes", "pytorch.types"):
        assert torch(judge, tmp_path / "new.pth") == torch(judge, fixture(name))


@pytest.mark.parametrize(
    "source", ["net_module.pt", "net_script.pt", "net_slashes_deflated.npz", "net_protocol4.pt"]
)
def test_weights_from_any_source_load_strictly(tmp_path, modelfs, torch, source):
    modelfs("convert", fixture(source), tmp_path / "new.pt")
    outputs = torch("pytorch.predict", fixture("net.pt"))
    assert torch("pytorch.predict", tmp_path / "new.pt") == outputs


def test_the_weights_are_taken_out_of_a_checkpoint(tmp_path, modelfs, torch):
    modelfs("convert", "--from", "model", fixture("checkpoint.pt"), tmp_path / "new.npz")
    assert torch("pytorch.npz_hashes", tmp_path / "new.npz") == {
        key.removeprefix("model."): value
        for key, value in torch("pytorch.hashes", fixture("checkpoint.pt")).items()
        if key.startswith("model.")
    }


@pytest.mark.parametrize("target", ["checkpoint.pt", "net_legacy.pt"])
def test_a_tensor_is_replaced_by_one_of_another_shape(copy_model, modelfs, torch, target):
    model = copy_model(target)
    path = "model/head/bias" if target == "checkpoint.pt" else "head/bias"
    modelfs("cp", "--replace", fixture("views.pt"), "transposed", model, path)
    new = {path.replace("/", "."): torch("pytorch.hashes", fixture("views.pt"))["transposed"]}
    assert torch("pytorch.hashes", model) == torch("pytorch.hashes", fixture(target)) | new


@pytest.mark.parametrize(
    ("source", "new", "reason"),
    [
        ("dtypes.pt", "new.npz", "npz cannot hold bfloat16; cast it, as with --dtype"),
        ("versioned.pt", "new.pt", "cannot be qint8, which needs a scale"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, modelfs, source, new, reason):
    assert reason in modelfs("convert", fixture(source), tmp_path / new, status=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("new", ["new.pt", "new.npz"])
def test_a_dataset_with_no_shape_is_refused(tmp_path, modelfs, new):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["nothing"] = h5py.Empty("f4")
    assert "no shape" in modelfs("convert", tmp_path / "m.h5", tmp_path / new, status=1).stderr
