"""What edits do to a Keras .h5 file, judged by h5py. tests/loaders has Keras's own verdict."""

import json
import random

import h5py
import numpy as np
import pytest

from support.settings import LONG


def listed(group, attribute):
    """A list of names, read as Keras reads it."""
    pieces = [attribute]
    if attribute not in group.attrs:
        pieces = [f"{attribute}{i}" for i in range(len(group.attrs))]
    names = [name for piece in pieces if piece in group.attrs for name in group.attrs[piece]]
    return [name.decode() if isinstance(name, bytes) else name for name in names]


def as_loaded(model):
    """The values of each list in order, which is all that binds them to a model."""
    with h5py.File(model) as file:
        root = file.get("model_weights", file)
        groups = [root.get(name) for name in listed(root, "layer_names")]
        groups += [root.get("top_level_model_weights"), file.get("optimizer_weights")]
        return [
            [
                group[name][()].tobytes() if name in group else None
                for name in listed(group, "weight_names")
            ]
            for group in groups
            if group
        ]


def links(model):
    found = []
    with h5py.File(model) as file:
        file.visit(found.append)
    return found


def save_weights(model, layers, fixed=False):
    """A weights-only file with these {layer: [weight names]}, each of a value of its own."""
    values = iter(range(1000000))
    with h5py.File(model, "w") as file:
        file.attrs["layer_names"] = np.array(list(layers), "S") if fixed else list(layers)
        for layer, names in layers.items():
            group = file.require_group(layer)
            group.attrs["weight_names"] = np.array(names, "S") if fixed else names
            for name in names:
                group[name] = np.int32(next(values))
    return model


@pytest.mark.parametrize(
    ("name", "old", "new", "key"),
    [
        ("tf215_seq.h5", "dense/kernel", "dense/w", "dense/dense/w:0"),
        ("tf215_seq.h5", "dense/kernel", "dense/w:0", "dense/dense/w:0:0"),
        ("k3_seq.h5", "dense/kernel", "dense/w:0", "dense/dense/w:0:0"),
        ("k3_seq.h5", "dense", "first", "first/sequential/first/kernel"),
        ("k3_seq.h5", "dense", "sequential", "sequential/sequential/kernel:0"),
        ("keras224_func.h5", "dense", "first", "first/first/kernel:0"),
        ("keras122_seq_weights.h5", "dense_1", "first", "first/first_W:0"),
        ("tf215_func.h5", "inner/proj", "inner/inner", "inner/inner/kernel:0"),
        ("tf215_seq.h5", "optimizer/iteration", "optimizer/step", "optimizer_weights/step:0"),
        ("tf215_top_level_weights.h5", "scale", "gain", "top_level_model_weights/gain:0"),
        ("tf215_failed_nested.h5", "pair/left/dense", "pair/left/d", "pair/d/kernel:0"),
        ("keras224_duplicate_layers.h5", "unlisted/dense", "unlisted/a", "a/dense_4/kernel:0"),
    ],
)
def test_a_rename_keeps_the_form_of_a_key_where_it_can(name, old, new, key, copy_model, modelfs):
    model = copy_model(name)
    before = as_loaded(model)
    modelfs("mv", model, old, new)
    assert key in [link.removeprefix("model_weights/") for link in links(model)]
    assert as_loaded(model) == before


def test_a_rename_and_its_undoing_leave_nothing_behind(copy_model, modelfs):
    model = copy_model("tf215_slash.h5")
    with h5py.File(model, "r+") as file:
        file["model_weights/fc"].attrs["note"] = "kept"
        config = file.attrs["model_config"]
    before = links(model)
    modelfs("mv", model, "fc", "a/b")
    with h5py.File(model) as file:
        assert file["model_weights/a/b"].attrs["note"] == "kept"
        assert file.attrs["model_config"] == config.replace('"fc', '"a/b')
    modelfs("mv", model, "a/b", "fc")
    assert links(model) == before


def test_scopes_follow_their_layers_when_names_are_swapped_or_free(modelfs, tmp_path):
    layers = {"a": ["a/cell/w:0", "a/cell/v:0"], "b": ["b/w:0"], "c": ["c/w:0", "c_1/v:0"]}
    model = save_weights(tmp_path / "m.h5", layers)
    before = as_loaded(model)
    modelfs("rename", model, "s,^a/,t/,", "s,^b/,a/,", "s,^t/,b/,", "s,^c/,d/,")
    assert links(model) == [
        *("a", "a/a", "a/a/w:0"),
        *("b", "b/b", "b/b/cell", "b/b/cell/v:0", "b/b/cell/w:0"),
        *("d", "d/d", "d/d/v:0", "d/d/w:0"),
    ]
    assert as_loaded(model) == before


def test_unlisted_datasets_stay_put_and_can_be_removed(modelfs, mount, tmp_path):
    model = save_weights(tmp_path / "m.h5", {"a": ["a/w:0"]})
    with h5py.File(model, "r+") as file:
        file["a/a/extra"] = np.zeros(100000, "u1")
    modelfs("mv", model, "a", "b")
    assert set(mount(model, "ro").tensors()) == {"b/w", "unlisted/a/a/extra"}
    modelfs("rm", model, "unlisted")
    assert links(model) == ["b", "b/b", "b/b/w:0"]
    assert model.stat().st_size < 20000


def test_weights_that_read_alike_are_duplicates_and_survive_a_rename(modelfs, mount, tmp_path):
    model = save_weights(tmp_path / "m.h5", {"a": ["a/w:0", "a_1/w:0"]})
    modelfs("mv", model, "a", "b")
    assert mount(model, "ro").tree() == {"b/w": b"\0\0\0\0", "b/w~2": b"\1\0\0\0"}
    modelfs("mv", model, "b/w~2", "b/w_2")
    assert mount(model, "ro").tree() == {"b/w": b"\0\0\0\0", "b/w_2": b"\1\0\0\0"}


@pytest.mark.parametrize("twin", ["act", "act~2"])
def test_duplicate_layers_without_weights_can_be_parted(twin, modelfs, tmp_path):
    model = save_weights(tmp_path / "m.h5", {"a": ["a/w:0"], "act": []})
    with h5py.File(model, "r+") as file:
        file.attrs["layer_names"] = ["act", "a", "act"]
    modelfs("mv", model, twin, "other")
    with h5py.File(model) as file:
        names = listed(file, "layer_names")
        assert names == (["other", "a", "act"] if twin == "act" else ["act", "a", "other"])
        assert [len(file[name].attrs["weight_names"]) for name in names] == [0, 1, 0]


def test_rename_says_which_duplicates_it_cannot_cure(modelfs, tmp_path):
    model = save_weights(tmp_path / "m.h5", {"a": ["a/w:0"], "act": []})
    with h5py.File(model, "r+") as file:
        file.attrs["layer_names"] = ["a", "a", "act", "act"]
    done = modelfs("rename", model, "--duplicates")
    assert done.stdout == "act~2/ -> act_2/\n"
    assert "warning: no new name cures the duplicate a~2" in done.stderr
    refusal = modelfs("rename", model, "--duplicates", status=1).stderr
    assert "no new name cures the duplicate a~2" in refusal
    assert "rebuild the model in Keras" in refusal


def test_removals_and_renames_share_a_commit(mount, run, modelfs, tmp_path):
    layers = {"fc": ["fc/w:0", "fc/gone:0", "fc/b:0"], "fc/out": ["w:0"], "c/d": ["c/d/w:0"]}
    model = save_weights(tmp_path / "m.h5", layers)
    with h5py.File(model, "r+") as file:
        del file["fc/fc/gone:0"]
    with mount(model, "edit") as mnt:
        run("sh", "-c", "rm -r fc/gone fc/out c && mv fc top", cwd=mnt)
    assert links(model) == ["top", "top/top", "top/top/b:0", "top/top/w:0"]
    assert as_loaded(model) == [[b"\0\0\0\0", b"\2\0\0\0"]]
    modelfs("check", model)


def test_lists_are_split_and_joined_as_keras_does(copy_model, modelfs, tmp_path):
    model = copy_model("tf24_chunked_names_weights.h5")
    before = as_loaded(model)
    modelfs("rename", model, "s/^xx.*/short/")
    with h5py.File(model) as file:
        assert [name for name in file.attrs if name.startswith("layer_")] == ["layer_names"]
        assert file.attrs["layer_names"].dtype.kind == "S"
    assert as_loaded(model) == before

    model = save_weights(tmp_path / "m.h5", {f"l{i}": ["w"] for i in range(400)}, fixed=True)
    before = as_loaded(model)
    modelfs("mv", model, "l7", "x" * 250)
    with h5py.File(model) as file:
        assert sorted(file.attrs) == ["layer_names0", "layer_names1"]
    assert as_loaded(model) == before


@pytest.mark.parametrize("layout", ["names", "stored"])
def test_the_optimizer_goes_whole_and_gives_its_space_back(layout, copy_model, modelfs):
    model = copy_model("tf215_seq.h5")
    with h5py.File(model, "r+") as file:
        del file["optimizer_weights/Adam/m/dense/bias:0"]
        file["optimizer_weights/Adam/m/dense/bias:0"] = np.ones(1000000, "u1")
    size, before = model.stat().st_size, as_loaded(model)
    modelfs("rm", "-o", f"layout={layout}", model, "--optimizer")
    assert not [link for link in links(model) if link.startswith("optimizer_weights")]
    assert as_loaded(model) == before[:-1]
    assert model.stat().st_size < size - 1000000


@pytest.mark.parametrize(
    ("layers", "folder"),
    [({"a": ["a_W"], "b": ["b_W"]}, ""), ({"sequential_1": ["a/W:0", "b/W:0"]}, "sequential_1/")],
    ids=["flattened by Keras 1", "listed by Keras 2.0"],
)
def test_a_nested_sequential_without_a_name(layers, folder, modelfs, mount, tmp_path):
    def config(*names):
        inner = [{"class_name": "Dense", "config": {"name": name}} for name in names]
        nested = {"class_name": "Sequential", "config": inner}
        return json.dumps({"class_name": "Sequential", "config": [nested]})

    model = save_weights(tmp_path / "m.h5", layers)
    with h5py.File(model, "r+") as file:
        file.attrs["model_config"] = config("a", "b")
    modelfs("mv", model, f"{folder}a", f"{folder}c")
    assert set(mount(model, "ro").tensors()) == {f"{folder}c/W", f"{folder}b/W"}
    with h5py.File(model) as file:
        assert file.attrs["model_config"] == config("c", "b")


def test_keras_1_keeps_the_order_of_its_slots(copy_model, modelfs):
    model = copy_model("keras122_seq.h5")
    modelfs("mv", model, "dense_1", "a")
    assert "'a' would no longer come before" in modelfs("mv", model, "a", "z", status=1).stderr
    modelfs("rm", model, "--optimizer")
    modelfs("mv", model, "a", "z")
    with h5py.File(model) as file:
        assert json.loads(file.attrs["model_config"])["config"][0]["config"]["name"] == "z"


@pytest.mark.parametrize(
    ("name", "command", "reason"),
    [
        ("tf215_func.h5", "mv head/bias aux/b", "cannot leave the folder 'head'"),
        ("tf215_func.h5", "mv inner/proj/bias inner/b", "cannot leave the folder 'inner/proj'"),
        ("tf215_func.h5", "mv optimizer slots", "cannot leave the folder 'optimizer'"),
        ("tf215_func.h5", "mv inner/proj proj", "cannot leave the model that holds it"),
        ("tf215_func.h5", "mv head _head", "Keras would reject the name '_head'"),
        ("tf215_func.h5", "mv head top_level_model_weights", "for the model's own weights"),
        ("tf215_func.h5", "mv head/bias head/%FF", "Keras reads names as UTF-8"),
        ("tf215_seq_weights.h5", "mv dense a:b", "Keras would reject the name 'a:b'"),
        ("k3_func.h5", "mv head inner/head", "Keras 3 takes no '/'"),
        ("tf215_failed_layers.h5", "mv dense~2 other", "two layers are called 'dense'"),
        ("tf215_func.h5", "rm head/bias", "the model needs its weight 'head/bias'"),
        ("tf215_func.h5", "rm tanh", "the model needs its layer 'tanh'"),
        ("tf215_func.h5", "rm optimizer/iteration", "half an optimizer would be left"),
        ("tf215_seq_weights.h5", "mv -o layout=stored dense a", "without layout=stored"),
        ("tf215_seq_weights.h5", "rm -o layout=stored dropout", "without layout=stored"),
        ("tf215_seq_weights.h5", "rm dense/bias", "remove the whole folder 'dense'"),
    ],
)
def test_refusals(name, command, reason, copy_model, modelfs):
    model = copy_model(name)
    before = model.read_bytes()
    words = command.split()
    split = 3 if "-o" in words else 1
    assert reason in modelfs(*words[:split], model, *words[split:], status=1).stderr
    assert model.read_bytes() == before


@pytest.mark.parametrize(
    ("document", "script", "reason"),
    [
        ("config.json", 's/"head"/"top"/', "lacks the layer 'head'"),
        ("config.json", 's/"name": "tanh"/"name": "act"/', "refers to a layer 'tanh'"),
        ("config.json", 's/"units": 1/"units": 7/', 'depend on its "units"'),
        ("config.json", 's/"trainable": false/"trainable": true/', "whether 'dense' is"),
        ("config.json", 's/"outer"/"other"/', "write that to meta/name"),
        ("training_config.json", 's/"aux"/"side"/', "'side', which is no output"),
        ("training_config.json", 's/"loss"/"lost"/', 'Keras needs "loss"'),
        ("name", "s/outer/two words/", "Keras would reject the name 'two words'"),
    ],
)
def test_documents_that_do_not_fit_are_refused(document, script, reason, copy_model, mount, run):
    model = copy_model("tf215_func.h5")
    before = model.read_bytes()
    with mount(model, "edit") as mnt:
        assert run("sed", "-i", script, mnt / ".modelfs/meta" / document, status=None).returncode
        assert reason in mnt.log()
    assert model.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("tf215_func.h5", "head/kernel"),
        ("tf215_func.h5", "inner/proj"),
        ("k3_func.keras", "inner/proj"),
    ],
)
def test_nothing_leaves_a_renamed_layer_for_its_old_path(name, path, copy_model, mount, run):
    model = copy_model(name)
    layer, leaf = path.split("/")
    with mount(model, "edit") as mnt:
        run("sh", "-c", f"mv {layer} moved && mkdir {layer}", cwd=mnt)
        run("mv", mnt / "moved" / leaf, mnt / path, status=1)
        assert "cannot leave" in mnt.log().splitlines()[-1]
        left = mnt.tree()
    assert mount(model).tree() == left


def test_no_weight_moves_between_layers_of_one_name(copy_model, mount, run):
    mnt = mount(copy_model("tf215_failed_layers.h5"), "edit")
    run("mv", "dense/kernel", "dense~2/stray", cwd=mnt, status=1)
    assert "dense~2 shares its name with another folder" in mnt.log()
    run("mv", "dense/kernel", "dense/w", cwd=mnt)


AWKWARD = ["dense", "dense_1", "dense_2", "inner", "proj", "sequential", "kernel", "W", "w:0", "0"]
SHUFFLED = ["tf114_func.h5", "k3_seq.h5", "k3_func.h5", "keras122_func.h5", "tf215_slash.h5"]
SHUFFLED += ["tf215_failed_nested.h5", "tf215_top_level_weights.h5", "tf215_rnn.h5"]
EXPECTED_REFUSALS = ("cannot leave", "would reject", "takes no '/'")


@pytest.mark.parametrize("seed", range(20 if LONG else 1))
@pytest.mark.parametrize("name", SHUFFLED)
def test_awkward_names_read_back(name, seed, copy_model, mount, modelfs):
    """Names that pass for scopes, moved about at random, a few to a commit."""
    model = copy_model(name)
    if name != "tf114_func.h5" and "optimizer_weights" in links(model):
        modelfs("rm", model, "--optimizer")
    before = as_loaded(model)
    choose = random.Random(seed).choice
    for _ in range(3):
        with mount(model, "edit") as mnt:
            for _ in range(20):
                tree = mnt.tree(folders=True)
                old = choose(sorted(tree))
                folders = [path for path, data in tree.items() if data is None]
                parent = choose([old.rpartition("/")[0]] * 3 + [choose(sorted(folders)), ""])
                new = f"{parent}/{choose(AWKWARD)}".lstrip("/")
                if new in tree or f"{new}/".startswith(f"{old}/"):
                    continue
                try:
                    (mnt / old).rename(mnt / new)
                except PermissionError:
                    assert any(words in mnt.log().splitlines()[-1] for words in EXPECTED_REFUSALS)
            left = mnt.tree()
        with mount(model, "ro") as mnt:
            assert mnt.tree() == left
    assert as_loaded(model) == before
