"""ONNX's names, storage, refusals and damage. loaders/test_onnx.py has what a runtime judges."""

import os
import struct

import numpy as np
import pytest

from support import onnx_files
from support.bundles import field, varint
from support.models import fixture
from support.onnx_files import (
    INT32,
    INT64,
    STRING,
    adder,
    each,
    external,
    graph,
    info,
    node,
    tensor,
    text,
    weight,
)
from support.tree import read_table, snapshot

SECRET = b"sixteen secrets!"


@pytest.fixture
def write(tmp_path):
    (tmp_path / "home").mkdir()
    return lambda *parts, **more: onnx_files.write(tmp_path / "home/model.onnx", *parts, **more)


@pytest.fixture
def keys(modelfs):
    def read(model):
        rows = read_table(modelfs("cat", model, ".modelfs/tensors.tsv").stdout)
        return {row["path"]: row["key"] for row in rows}

    return read


@pytest.mark.parametrize(
    ("key", "path", "new_path", "new_key"),
    [
        ("a.b", "a/b", "c/d/e", "c.d.e"),
        ("a/b.0/c:0", "a/b.0/c:0", "d.1/e", "d.1/e"),
        ("/a/Constant_output_0", "a/Constant_output_0", "b.c", "/b.c"),
        ("onnx::MatMul_39", "onnx::MatMul_39", "head/weight", "head.weight"),
        ("plain", "plain", "a.0/b", "a.0/b"),
        ("50%", "50%25", "60%25", "60%25"),
    ],
)
def test_a_new_key_has_the_style_of_the_old(modelfs, write, keys, key, path, new_path, new_key):
    model = write(adder([weight(key, 1)], used=key))
    modelfs("mv", model, path, new_path)
    assert keys(model) == {new_path: new_key}
    raw = new_key.replace("%25", "%")
    content = model.read_bytes()
    assert content == write(adder([weight(raw, 1)], used=raw)).read_bytes()


def test_a_key_without_a_style_takes_that_of_the_model(modelfs, write, keys):
    model = write(adder([weight("w", 1), weight("a/b", 1)]))
    modelfs("mv", model, "w", "a/c")
    assert keys(model) == {"a/b": "a/b", "a/c": "a/c"}


def test_a_rename_leaves_the_data_files_alone(modelfs, copy_model):
    model = copy_model("onnx_external")
    before = (model / "external.data").stat()
    modelfs("mv", model, "enc", "encoder")
    after = (model / "external.data").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_every_kind_of_reference_follows_and_nothing_else(modelfs, write):
    def model_with(name):
        def pair(key, value):
            return text(1, key) + text(2, value)

        names = field(5, text(1, "xs") + text(9, name)) + field(5, text(1, "y") + text(4, name))
        gradient = node("Gradient", [], ["g"], more=names + text(7, "ai.onnx.preview.training"))
        sharded = field(10, field(2, text(1, name))) + field(5, text(1, "w") + text(4, "w"))
        nodes = [gradient, node("Relu", [name], ["r"], "w", sharded)]
        annotation = field(14, text(1, name) + field(2, pair("w", name)))
        main = adder([weight(name, 1)], name, nodes=nodes, more=annotation + field(13, info(name)))
        start = graph([node("RandomNormal", [], ["w"])], outputs=[info("w")])
        step = graph([node("Neg", [name], ["next"])], outputs=[info("next")])
        bindings = field(3, pair(name, "w")) + field(4, pair(name, "next"))
        training = field(20, field(1, start) + field(2, step) + bindings)
        second_half = field(7, field(12, info(name)))
        return write(main, more=training + second_half + field(14, pair("w", "w")) + text(99, "w"))

    expected = model_with("kernel").read_bytes()
    model = model_with("w")
    warning = modelfs("mv", model, "w", "kernel").stderr
    assert model.read_bytes() == expected
    assert "w is also an output of the model" in warning


GRAPH = "-o", "layout=graph"


@pytest.mark.parametrize(
    ("name", "command", "cause"),
    [
        ("scopes.onnx", ("mv", "trips", "x"), "another value named x"),
        ("scopes.onnx", ("mv", "trips", "sum"), "another value named sum"),
        ("scopes.onnx", ("mv", "w~3", "chosen"), "another value named chosen"),
        ("scopes.onnx", ("mv", "deep/bias", "deep/b.c"), "would show as deep/b/c"),
        ("scopes.onnx", ("mv", "trips", "%"), "an empty name"),
        ("scopes.onnx", ("mv", "trips", "%FF"), "must be UTF-8"),
        ("scopes.onnx", ("rm", "deep/bias"), "the graph uses it"),
        ("storage.onnx", ("rm", "w"), "the graph uses it"),
        ("scopes.onnx", ("mv", *GRAPH, "inputs/x", "inputs/trips"), "another value named trips"),
        ("scopes.onnx", ("mv", *GRAPH, "inputs/x", "outputs/z"), "directly in inputs/"),
        ("scopes.onnx", ("mv", *GRAPH, "nodes/shift", "nodes/a/b"), "directly in nodes/"),
        ("scopes.onnx", ("rename", *GRAPH, "s,/[xy]$,/z,"), "another value named z"),
        ("scopes.onnx", ("rm", *GRAPH, "nodes/shift"), "only renames"),
    ],
)
def test_a_refusal_names_its_cause(modelfs, copy_model, name, command, cause):
    model = copy_model(name)
    assert cause in modelfs(command[0], model, *command[1:], status=1).stderr
    assert snapshot(model) == snapshot(fixture(name))


def test_two_keys_with_one_path_do_not_become_one(modelfs, write):
    model = write(adder([weight("a.b", 1), weight("a/b", 2)], "a.b"))
    refusal = modelfs("rename", model, r"s,a/b(~2)?,c\1,", status=1).stderr
    assert "a.b and a/b would both be named c" in refusal


def test_an_input_that_is_also_an_output_is_renamed_as_both(modelfs, write):
    model = write(graph(inputs=[info("x")], outputs=[info("x")]))
    assert "both" in modelfs("mv", *GRAPH, model, "outputs/x", "outputs/y", status=1).stderr
    modelfs("rename", *GRAPH, model, "s/x/y/")
    assert modelfs("ls", *GRAPH, model).stdout == "inputs/y/\noutputs/y/\n"


def test_signatures_give_the_true_inputs(modelfs, write):
    def signatures(model):
        return modelfs("cat", model, ".modelfs/signatures").stdout

    assert "\tinput\timage\tfloat32\t[?,1,6,6]\n" in signatures(fixture("torch_script.onnx"))
    listed = text(1, "list") + field(2, field(4, b""))
    unranked = text(1, "ids") + field(2, field(1, field(1, INT64)))
    assert signatures(write(adder([weight("w", 1)], inputs=[info("w"), listed, unranked]))) == (
        "net\tinput\tx\tfloat32\t[4]\nnet\tinput\tlist\tsequence\t?\n"
        "net\tinput\tids\tint64\t?\nnet\toutput\ty\tfloat32\t[4]\n"
    )


def test_attributes_say_where_a_tensor_belongs(mount):
    mnt = mount(fixture("torch_script.onnx"), "ro")
    assert os.getxattr(mnt, "user.attr.producer_name") == b"pytorch"
    assert os.getxattr(mnt / "onnx::MatMul_39", "user.attr.used_by") == b"/blocks/blocks.0/MatMul"
    assert mnt.tensors()["Constant_output_0"]["role"] == "other"
    assert os.getxattr(mount(fixture("scopes.onnx"), "ro") / "w~4", "user.attr.scope") == b"Shift"


def test_long_typed_and_sparse_tensors_read_from_any_offset(mount, write):
    numbers = np.random.default_rng(0).integers(-(2**31), 2**31, 30_000) >> np.arange(30_000) % 32
    codes = [int(number) % 2**64 for number in numbers]
    split = field(5, b"".join(map(varint, codes[:-9]))) + each(5, codes[-9:])
    floats = numbers[:100].astype("f4")
    loose = b"".join(b"\x25" + number.tobytes() for number in floats)
    words = [b"a\nb", b"", b"\\" * 70_000, b"end"]
    places = np.array([39_999, 3, 20_000])
    dense = np.zeros(40_000, "f4")
    dense[places] = 5
    indices = tensor("", [3], field(9, places.tobytes()), INT64)
    sparse = field(1, weight("sparse", 5, 3)) + field(2, indices) + field(3, varint(40_000))
    weights = [
        tensor("numbers", [len(codes)], split, INT32),
        tensor("floats", [100], loose),
        tensor("words", [4], each(6, words), STRING),
    ]
    mnt = mount(write(graph(weights=weights, more=field(15, sparse))), "ro")
    for path, content in {
        "numbers": numbers.astype("i4").tobytes(),
        "floats": floats.tobytes(),
        "words": b"a\\nb\n\n" + b"\\" * 140_000 + b"\nend\n",
        "sparse": dense.tobytes(),
    }.items():
        with (mnt / path).open("rb", buffering=0) as file:
            assert os.pread(file.fileno(), 99, 80_001) == content[80_001:80_100]
        assert (mnt / path).read_bytes() == content


def sparse_at(index):
    indices = tensor("", [1], field(9, struct.pack("<q", index)), INT64)
    return field(15, field(1, weight("w", 1, 1)) + field(2, indices) + field(3, 4))


@pytest.mark.parametrize(
    ("main", "cause"),
    [
        (adder([tensor("w", [4], field(9, bytes(12)))]), "12 bytes, but its type and shape"),
        (adder([tensor("w", [4], field(7, b"\1\2\3"), INT64)]), "does not fit its shape"),
        (adder([tensor("w", [1], field(7, b"\x80"), INT64)]), "cut off or damaged"),
        (adder([tensor("w", [2**50], field(7, b"\1"), INT64)]), "fewer values"),
        (adder([tensor("w", [4], b"", 99)]), "number 99, is unknown"),
        (adder([], more=sparse_at(4)), "outside its shape"),
        (adder([], more=sparse_at(-1)), "outside its shape"),
        (adder([weight("w", 1)], nodes=[node("Neg", ["x"], ["w"])]), "defined twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_check_names_the_damage(modelfs, write, main, cause):
    assert cause in modelfs("check", write(main), status=1).stdout


@pytest.mark.parametrize("location", ["sub/w.bin", "./sub//w.bin", "sub\\w.bin"])
def test_a_data_file_may_lie_in_a_subfolder(modelfs, mount, write, tmp_path, location):
    model = write(adder([external("w", location=location, offset=3)]))
    (model.parent / "sub").mkdir()
    (model.parent / "sub/w.bin").write_bytes(b"abc" + SECRET + b"z")
    assert modelfs("cat", model, "w", text=False).stdout == SECRET
    with mount(model, f"output={tmp_path / 'new'}") as mnt:
        (mnt / "w").write_bytes(bytes(16))
    assert (tmp_path / "new/sub/w.bin").read_bytes() == b"abc" + bytes(16) + b"z"


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("../secret", "not a file within"),
        ("{outside}/secret", "not a file within"),
        (".hidden", "is hidden"),
        ("open/.git/secret", "is hidden"),
        ("link", "is a symlink"),
        ("way_out/secret", "Not a directory"),
        ("private", "fewer users may read"),
        ("closed/secret", "fewer users may read"),
        ("model.onnx", "the model's own file"),
        ("absent", "No such file"),
    ],
)
def test_a_model_cannot_name_just_any_file(modelfs, write, tmp_path, location, cause):
    model = write(adder([external("w", location=location.format(outside=tmp_path))]))
    home = model.parent
    model.chmod(0o644)
    for name in "../secret", ".hidden", "open/.git/secret", "private", "closed/secret":
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(SECRET)
    (home / "private").chmod(0o600)
    (home / "closed").chmod(0o700)
    (home / "link").symlink_to(tmp_path / "secret")
    (home / "way_out").symlink_to(tmp_path)
    assert cause in modelfs("cat", model, "w", status=2).stderr
    assert cause in modelfs("mv", model, "w", "v", status=1).stderr
    modelfs("mv", model, "w", "v", "-o", f"output={tmp_path / 'new.onnx'}", status=1)
    assert not (tmp_path / "new.onnx").exists()


def test_a_private_model_may_have_private_data(modelfs, copy_model):
    model = copy_model("onnx_external")
    for path in model.iterdir():
        path.chmod(0o600)
    assert "no problems" in modelfs("check", model).stdout


def test_a_linked_model_may_have_linked_data(modelfs, tmp_path):
    source = fixture("onnx_external")
    (tmp_path / "snapshot").mkdir()
    for number, path in enumerate(source.iterdir()):
        (tmp_path / f"blob{number}").write_bytes(path.read_bytes())
        (tmp_path / "snapshot" / path.name).symlink_to(f"../blob{number}")
    modelfs("diff", tmp_path / "snapshot/external.onnx", source)


def test_a_data_file_that_is_cut_off_is_called_so(modelfs, copy_model):
    model = copy_model("onnx_external")
    os.truncate(model / "external.data", 500)
    assert "external.data is cut off" in modelfs("ls", model, status=2).stderr


def test_bytes_that_two_tensors_share_are_not_overwritten(mount, write):
    model = write(adder([external("w", location="d"), external("v", location="d", offset=12)]))
    (model.parent / "d").write_bytes(bytes(28))
    mnt = mount(model, "edit")
    with pytest.raises(PermissionError):
        (mnt / "w").write_bytes(SECRET)
    assert "another tensor shares its bytes in d" in mnt.log()


def test_a_model_is_known_by_its_content_and_yields_to_older_formats(modelfs, copy_model):
    older = copy_model("net.safetensors")
    renamed = older.with_name("download")
    renamed.write_bytes(fixture("small.onnx").read_bytes())
    assert "unused\n" in modelfs("ls", renamed).stdout
    assert modelfs("ls", older.parent).stdout == modelfs("ls", older).stdout
