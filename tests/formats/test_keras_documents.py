"""Written documents meet the same checks in .h5, .keras and SavedModel."""

import json

import pytest

from support.tree import snapshot


def rewrite(mnt, name, change):
    document = json.loads(mnt.report(f"meta/{name}"))
    change(document)
    (mnt / ".modelfs/meta" / name).write_text(json.dumps(document))


@pytest.mark.parametrize("name", ["k3_seq.h5", "k3_seq.keras"])
def test_a_rename_cannot_take_the_name_of_a_written_layer(name, copy_model, mount, modelfs, run):
    model = copy_model(name)
    before = snapshot(model)
    mnt = mount(model, "edit")
    extra = {"class_name": "Dropout", "config": {"name": "extra", "rate": 0.1}}
    rewrite(mnt, "config.json", lambda config: config["config"]["layers"].append(extra))
    run("mv", mnt / "dense", mnt / "extra")
    assert "two layers called 'extra'" in modelfs("umount", mnt, status=1).stderr
    modelfs("umount", "--discard", mnt)
    assert snapshot(model) == before


@pytest.mark.parametrize("name", ["tf215_func.h5", "tf215_keras_adam"])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (dict.clear, 'Keras needs "optimizer_config"'),
        (lambda settings: settings.pop("loss_weights"), 'Keras needs "loss_weights"'),
        (lambda settings: settings.update(optimizer_config=None), 'a "class_name" and a "config"'),
        (lambda settings: settings.update(loss={"absent": "mse"}), "'absent', which is no output"),
    ],
)
def test_compile_settings_that_would_not_load(name, change, reason, copy_model, mount):
    model = copy_model(name)
    before = snapshot(model)
    with mount(model, "edit") as mnt:
        with pytest.raises(PermissionError):
            rewrite(mnt, "training_config.json", change)
        assert reason in mnt.log()
    assert snapshot(model) == before


@pytest.mark.parametrize(
    ("settings", "reason"),
    [([1], "no JSON object"), ({"loss": {"absent": "mse"}}, "'absent', which is no output")],
)
def test_compile_settings_within_a_config(settings, reason, copy_model, mount):
    with mount(copy_model("k3_func.keras"), "edit") as mnt:
        with pytest.raises(PermissionError):
            rewrite(mnt, "config.json", lambda config: config.update(compile_config=settings))
        assert reason in mnt.log()
