"""GGUF: what is read, what an edit keeps, and what is refused."""

import hashlib
import json
import shutil
import struct

import numpy as np
import pytest

from support import gguf_files
from support.gguf_files import ARCHITECTURE, ARRAY, BOOL, F32, STRING, U32, Encoder, Tensor
from support.models import fixture, fixture_names
from support.tree import read_table, snapshot

METADATA, TEMPLATE = ".modelfs/meta/metadata.json", ".modelfs/meta/chat_template"
ENCODINGS = [{}, {"version": 2}, {"version": 1}, {"order": ">"}, {"order": ">", "version": 1}]
# What JSON cannot show exactly.
AWKWARD = [
    ARCHITECTURE,
    ("nan", F32, b"\x7f\xc1\xc1\x7f"),
    ("true", BOOL, 2),
    (b"key\xff", ARRAY, (STRING, ["a", b"\xe2\x96", "b\0"])),
    ("nested", ARRAY, (ARRAY, [(F32, [1e-5]), (STRING, [])])),
    ("twice", U32, 1),
    ("twice", F32, 1),
]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def write(tmp_path):
    def make(*arguments, name="m.gguf", **encoding):
        return gguf_files.write(tmp_path / name, *arguments, **encoding)

    return make


def edit_metadata(mnt, old, new):
    text = (mnt / METADATA).read_text()
    assert old in text
    (mnt / METADATA).write_text(text.replace(old, new, 1))


@pytest.mark.parametrize("table", fixture_names("*.gguf.expected.tsv"))
def test_a_sample_matches_its_table(mount, table):
    mnt = mount(fixture(table.removesuffix(".expected.tsv")))
    rows = {row["key"]: row for row in mnt.tensors().values()}
    expected = {row["key"]: row for row in read_table(fixture(table).read_text())}
    assert rows.keys() == expected.keys()
    for key, tensor in expected.items():
        path = rows[key]["path"]
        assert (rows[key]["dtype"], rows[key]["shape"]) == (tensor["dtype"], f"[{tensor['shape']}]")
        assert sha256((mnt / path).read_bytes()) == tensor["sha256"]
        npy = mnt / f".modelfs/npy/{path}.npy"
        if tensor["dtype"].startswith(("iq1", "iq2", "iq3")):
            assert "not decoded" in mnt.report(f"stats/{path}")
            with pytest.raises(OSError, match=r"supported|Input/output"):
                npy.read_bytes()
            assert f"{tensor['dtype']} is not decoded" in mnt.log()
        elif tensor["sha256_float32"] != "-":
            assert sha256(np.load(npy).astype("f4").tobytes()) == tensor["sha256_float32"]


def test_the_statistics_and_text_of_blocks_are_of_their_values(mount):
    mnt = mount(fixture("quants.gguf"))
    values = np.load(mnt / ".modelfs/npy/q4_k.npy").ravel()
    stats = dict(line.split() for line in mnt.report("stats/q4_k").splitlines())
    assert (np.float32(stats["min"]), np.float32(stats["max"])) == (values.min(), values.max())
    assert float(stats["std"]) == pytest.approx(values.std(dtype="f8"), rel=1e-12)
    assert np.array_equal(np.loadtxt(mnt / ".modelfs/text/q4_k", "f4"), values)


def test_diff_compares_a_quantised_tensor_by_value(modelfs, mount, write):
    mnt = mount(fixture("quants.gguf"))
    source, q8_0, iq2_s = (
        write([Tensor("w", (mnt / name).read_bytes(), (3, 512), code)], name=name)
        for name, code in (("source", 0), ("q8_0", 8), ("iq2_s", 22))
    )
    a, b = (np.load(mnt / f".modelfs/npy/{name}.npy").astype("f8") for name in ("source", "q8_0"))
    error = np.abs(a - b).max()
    assert "retyped" in modelfs("diff", source, q8_0, status=1).stdout
    modelfs("diff", "--atol", f"{error * 1.001}", source, q8_0)
    modelfs("diff", "--atol", f"{error * 0.999}", source, q8_0, status=1)
    modelfs("diff", "--atol", "1000", source, iq2_s, status=1)
    modelfs("diff", iq2_s, iq2_s)


def test_check_finds_a_scale_that_is_not_a_number(modelfs, write):
    model = write([Tensor("w", b"\xff\x7f" + bytes(66), (64,), 8)])
    assert "32 NaN and 0 infinite of 64 values" in modelfs("check", model, status=1).stdout


@pytest.mark.parametrize("encoding", ENCODINGS, ids=str)
def test_edits_change_only_what_was_asked(mount, run, write, encoding):
    dtype = encoding.get("order", "<") + "f4"
    values = np.arange(6, dtype="f4")
    tensors = [Tensor(name, (values + 9).astype(dtype).tobytes(), (2, 3)) for name in "abc"]
    model = write(tensors, [*AWKWARD, ("n", U32, 5)], **encoding)
    with mount(model, "edit") as mnt:
        assert (mnt / "a").read_bytes() == (values + 9).tobytes()
        edit_metadata(mnt, '"n": 5', '"n": 6')
        (mnt / TEMPLATE).write_text("hi")
        run("rm", mnt / "a")
        run("mv", mnt / "b", mnt / "renamed")
        (mnt / "c").write_bytes(values.tobytes())
        np.save(mnt / ".modelfs/npy/d.npy", values.reshape(3, 2))
    stored = values.astype(dtype).tobytes()
    tensors = [Tensor("renamed", tensors[1].data, (2, 3))]
    tensors += [Tensor("c", stored, (2, 3)), Tensor("d", stored, (3, 2))]
    pairs = [*AWKWARD, ("n", U32, 6), ("tokenizer.chat_template", STRING, "hi")]
    assert model.read_bytes() == write(tensors, pairs, name="wanted", **encoding).read_bytes()


def test_big_endian_scales_are_swapped(modelfs, write):
    codes = bytes(range(32))
    little = write([Tensor("w", struct.pack("<e", 0.3) + codes, (32,), 8)], name="little")
    big = write([Tensor("w", struct.pack(">e", 0.3) + codes, (32,), 8)], order=">")
    modelfs("diff", little, big)


def test_metadata_that_another_program_has_respelled_keeps_its_bytes(copy_model, mount):
    model = copy_model("plain.gguf")
    for change in ({"one": "x" * 100}, {"one": ""}):
        with mount(model, "edit") as mnt:
            metadata = json.loads((mnt / METADATA).read_text())
            assert (metadata["one.uint64"], metadata["one.float32"]) == (2**64 - 1, 0.1)
            text = json.dumps(metadata | change, indent=4).replace("\n", "\r\n")
            (mnt / METADATA).write_text(text, encoding="utf-8-sig")
        assert (model.read_bytes() == fixture("plain.gguf").read_bytes()) == (not change["one"])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('uint8": 255', 'uint8": 256', "u8, which cannot hold 256; write a whole number from 0 to"),
        ('uint32": 4294967295', 'uint32": -1', "u32, which cannot hold -1"),
        ('.int8": -128', '.int8": 1.5', "i8, which cannot hold 1.5"),
        ('.int8": -128', '.int8": "1"', 'i8, which cannot hold "1"'),
        ('float32": 0.1', 'float32": 1e39', "f32, which cannot hold 1e39"),
        ('bool": true', 'bool": 1', "bool, which cannot hold 1"),
        ('"one": ""', '"one": 1', "string, which cannot hold 1"),
        ('"many.uint8": [', '"many.uint8": [0.5,', "item 0: its type is u8"),
        ('"one": ""', '"one": null', "GGUF has no null"),
        ('"one": ""', '"new": 4294967296', "u32, which cannot hold"),
        ('"one": ""', '"new": [[1]]', "an array within an array"),
        ('"one": ""', '"new": 1, "new": 1', "repeated key"),
        ('"one": ""', '"": 1', "cannot have this name"),
        ('"one": ""', '"modelfs.filler.v1": ""', "cannot have this name"),
        ('"one": ""', '"split.count": 2', "split.count says where the tensors are stored"),
        ('alignment": 64', 'alignment": 32', "general.alignment says where"),
        ('"general.architecture": "none",', "", "needs the key general.architecture"),
    ],
)
def test_a_key_keeps_its_type_or_the_edit_is_refused(copy_model, mount, old, new, reason):
    with mount(copy_model("plain.gguf"), "edit") as mnt:
        with pytest.raises(PermissionError):
            edit_metadata(mnt, old, new)
        assert reason in mnt.log()
        assert not mnt.report("pending")


def test_text_that_is_not_utf8_is_not_lost_by_moving_it(mount, write):
    with mount(write([Tensor("w")], AWKWARD), "edit") as mnt:
        edit_metadata(mnt, '"a",', '"changed",')
        with pytest.raises(PermissionError):
            edit_metadata(mnt, '"changed",', "")
        assert "they would be lost" in mnt.log()


def test_the_template_and_the_metadata_show_each_others_edits(copy_model, modelfs, mount, run):
    model = copy_model("llama.gguf")
    with mount(model, "edit") as mnt:
        (mnt / TEMPLATE).write_text("first")
        edit_metadata(mnt, '"first"', '"second"')
        assert (mnt / TEMPLATE).read_text() == "second"
        edit_metadata(mnt, "tiny llama", "renamed")
        run("sh", "-c", r"printf '\357\273\277third\r\nline\r\n' >" + str(mnt / TEMPLATE))
        for content, reason in (
            ("é".encode("utf-16"), "not UTF-8"),
            (b"\xef\xbb\xbf", "it is empty"),
        ):
            with pytest.raises(PermissionError):
                (mnt / TEMPLATE).write_bytes(content)
            assert reason in mnt.log()
    metadata = json.loads(modelfs("cat", model, METADATA).stdout)
    assert metadata["tokenizer.chat_template"] == "third\nline\n"
    assert metadata["general.name"] == "renamed"


def test_a_file_without_tensors_takes_a_template(modelfs, mount, write):
    model = write([])
    model.write_bytes(model.read_bytes().rstrip(b"\0"))
    with mount(model, "edit") as mnt:
        assert (mnt / TEMPLATE).read_text() == ""
        (mnt / TEMPLATE).write_text("hi")
    assert modelfs("cat", model, TEMPLATE).stdout == "hi"
    modelfs("check", model)


def test_the_filler_is_hidden_and_goes_when_it_is_not_needed(modelfs, write):
    filled = write([Tensor("w")], [ARCHITECTURE, ("modelfs.filler.v1", STRING, " " * 99)])
    plain = write([Tensor("w")], name="plain")
    assert "filler" not in modelfs("cat", filled, METADATA).stdout
    modelfs("diff", filled, plain)
    modelfs("mv", filled, "w", "v")
    assert filled.read_bytes() == write([Tensor("v")], name="wanted").read_bytes()


def test_an_unknown_type_is_read_as_stored_and_survives_edits(modelfs, write):
    tensors = [Tensor("a"), Tensor("new", bytes(range(96)), (256,), 77), Tensor("z")]
    model = write(tensors)
    assert "opaque" in modelfs("ls", "-l", model, "new").stdout
    assert modelfs("cat", model, "new", text=False).stdout == bytes(range(96))
    modelfs("rm", model, "a")
    assert model.read_bytes() == write(tensors[1:], name="wanted").read_bytes()


@pytest.mark.parametrize(
    ("tensors", "pairs", "problem"),
    [
        ([Tensor("n" * 64)], [], "the name has 64 bytes"),
        ([Tensor("w", shape=(1, 1, 1, 1, 8))], [], "its rank is 5"),
        ([Tensor("w", b"", (0, 3))], [], "no elements"),
        ([Tensor("w", bytes(34), (2, 16), 8)], [], "whole blocks of 32"),
        ([Tensor("w", code=4)], [], "its type 4"),
        ([Tensor("w"), Tensor("w")], [], "two tensors of one name"),
        ([], [ARCHITECTURE], '"general.architecture" is repeated'),
        ([], [("", U32, 1)], "is empty"),
        ([], [("a", ARRAY, (ARRAY, []))], "an array within an array"),
        ([], [("general.alignment", U32, 24)], "a power of two"),
    ],
)
def test_check_reports_what_ggml_refuses(modelfs, write, tensors, pairs, problem):
    assert problem in modelfs("check", write(tensors, [ARCHITECTURE, *pairs]), status=1).stdout


def test_check_pads_the_last_tensor(modelfs, write):
    model = write([Tensor("w", b"abcd", (1,))])
    sound = model.read_bytes()
    model.write_bytes(sound[:-28])
    assert "not padded" in modelfs("check", model, status=1).stdout
    modelfs("check", "--fix", model)
    assert model.read_bytes() == sound


def test_ggmls_rules_for_names_and_new_tensors(modelfs, mount, write):
    model = write([Tensor("w")])
    assert "has 64 bytes" in modelfs("mv", model, "w", "a/" + "é" * 31, status=1).stderr
    assert "starts a new folder" in modelfs("mv", model, "w", "a/b.c", status=1).stderr
    modelfs("mv", model, "w", "n" * 63)
    with mount(model, "edit") as mnt:
        for reason, array in {
            "cannot hold uint8": np.ones(2, "u1"),
            "its rank is 5": np.ones([1] * 5, "f4"),
            "no elements": np.ones(0, "f4"),
        }.items():
            with pytest.raises(PermissionError):
                np.save(mnt / ".modelfs/npy/new.npy", array)
            assert reason in mnt.log()


def test_removing_the_output_matrix_earns_its_own_warning(copy_model, modelfs):
    assert "nonsense" in modelfs("rm", copy_model("llama.gguf"), "output/weight").stderr


@pytest.mark.parametrize("name", ["", "split-00001-of-00003.gguf", "split-00003-of-00003.gguf"])
def test_any_part_opens_the_whole_model(modelfs, name):
    modelfs("diff", fixture("llama.gguf"), fixture("llama_split") / name)


def test_an_edit_leaves_the_other_parts_alone(copy_model, modelfs):
    model = copy_model("llama_split")
    before = {path.name: path.stat().st_ino for path in model.iterdir()}
    modelfs("mv", model, "output_norm", "norm")
    changed = [path.name for path in model.iterdir() if path.stat().st_ino != before[path.name]]
    assert changed == ["split-00003-of-00003.gguf"]


def test_a_missing_or_misplaced_part_is_named(copy_model, modelfs):
    model = copy_model("llama_split")
    first, second, third = sorted(model.iterdir())
    shutil.copy(third, second)
    assert f"{second.name} says that it is part 3" in modelfs("ls", first, status=2).stderr
    second.unlink()
    assert f"{second.name} is missing" in modelfs("ls", model, status=2).stderr
    first.unlink()
    before = snapshot(model)
    assert "is only part 3 of 3" in modelfs("ls", third).stderr
    assert "is only part 3 of 3" in modelfs("mv", third, "output", "x", status=None).stderr
    assert snapshot(model) == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"GGUF", "cut off"),
        (Encoder(version=4).start(0, 0), "GGUF version 4"),
        (Encoder().start(0, 1) + Encoder().pair("a", 13, b""), "the key a: its value has the unk"),
        (Encoder().start(0, 1) + Encoder().pair("general.alignment", U32, 0), "is impossible"),
    ],
)
def test_damage_is_named(modelfs, tmp_path, content, cause):
    (tmp_path / "m.gguf").write_bytes(content)
    assert cause in modelfs("ls", tmp_path / "m.gguf", status=2).stderr
