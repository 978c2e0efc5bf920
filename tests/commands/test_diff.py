"""modelfs diff, with NumPy as the judge of its figures."""

import json

import h5py
import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture
from support.settings import LONG
from support.terminal import on_terminal


@pytest.fixture
def pair(tmp_path):
    """Writes two dicts of arrays as models."""
    return lambda a, b: [
        files.write(tmp_path / "a.safetensors", a),
        files.write(tmp_path / "b.safetensors", b),
    ]


@pytest.fixture
def diff(modelfs):
    """The differing tensors by path. The exit status must agree."""

    def run(*args):
        done = modelfs("diff", "--json", *args, status=None)
        report = json.loads(done.stdout, parse_constant=pytest.fail)
        assert done.returncode == (0 if report["equal"] else 1)
        return {row["path"]: row for row in report["tensors"]}

    return run


@pytest.mark.parametrize("other", ["net.keras", "net_savedmodel", "net.safetensors"])
def test_one_network_in_two_formats_is_equal(other, modelfs):
    assert (
        modelfs("diff", fixture("net.h5"), fixture(other)).stdout == "10 tensors: no differences\n"
    )


def test_fine_tuning_is_found(modelfs):
    lines = modelfs(
        "diff", fixture("net.h5"), fixture("net_tuned.h5"), status=1
    ).stdout.splitlines()
    assert lines[0].startswith("changed  head/bias  2 of 2 differ, max abs ")
    assert lines[1].startswith("changed  head/kernel  10 of 10 differ, max abs 0.25, max rel ")
    assert lines[2:] == ["10 tensors: 2 changed, 8 equal"]


def test_a_renamed_layer_is_reported_as_renamed(copy_model, modelfs):
    model = copy_model("net.h5")
    modelfs("mv", model, "hidden", "middle")
    lines = modelfs("diff", fixture("net.h5"), model, status=1).stdout.splitlines()
    assert lines[:2] == [f"renamed  hidden/{w} -> middle/{w}" for w in ("bias", "kernel")]
    assert 'config   meta/config.json  .config.layers[4].name  "hidden" -> "middle"' in lines
    assert lines[-1] == "10 tensors: 2 renamed, 8 equal; the config differs"


def test_equal_tensors_follow_their_folder_or_keep_their_name(pair, diff):
    zeros, x, y = np.zeros(3), np.arange(3.0), np.arange(1.0, 4)
    old = {"a.w": x, "a.b": zeros, "b.w": y, "b.b": zeros, "c.m": zeros, "c.n": zeros}
    new = {"z.w": x, "z.b": zeros, "y.w": y, "y.b": zeros, "d.n": zeros, "e.m": zeros}
    moves = {path: row["b"]["path"] for path, row in diff(*pair(old, new)).items()}
    assert moves == {
        f"{a}/{w}": f"{b}/{w}" for a, b, w in ("azw", "azb", "byw", "byb", "cem", "cdn")
    }


def test_it_catches_what_h5diff_passes(tmp_path, modelfs):
    values = np.arange(6, dtype="float32")
    with h5py.File(tmp_path / "a.h5", "w") as a, h5py.File(tmp_path / "b.h5", "w") as b:
        a["shape"], b["shape"] = values.reshape(2, 3), values.reshape(3, 2)
        a["type"], b["type"] = values, values.astype("float64")
        a["old"], b["new"] = values, values + 1
        a["word"], b["word"] = "one", "two"
    assert modelfs("diff", tmp_path / "a.h5", tmp_path / "b.h5", status=1).stdout == (
        "added    new  float32[6]\n"
        "removed  old  float32[6]\n"
        "reshaped shape  float32[2,3] -> float32[3,2], same values\n"
        "retyped  type  float32[6] -> float64[6], same values\n"
        "changed  word\n"
        "5 tensors: 1 changed, 1 retyped, 1 reshaped, 1 added, 1 removed, 0 equal\n"
    )


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("seed", range(20 if LONG else 1))
@pytest.mark.parametrize(("atol", "rtol"), [(0, 0), (1e-3, 0), (0, 1e-3), (5e-4, 5e-4)])
def test_figures_agree_with_numpy(atol, rtol, seed, pair, diff):
    rng = np.random.default_rng(seed)
    a, b = {}, {}
    for types in ["f4 f4", "f8 f8", "f2 f4", "f8 f2", "c8 c8", "i2 i2", "i8 i8", "u1 u1"]:
        values = np.abs(rng.normal(0, 3, 40003))
        other = values + rng.normal(0, 2e-3, values.size) * (rng.random(values.size) < 0.5)
        if types[0] in "fc":
            values[5:10], other[5:10] = (
                [np.nan, np.nan, np.inf, np.inf, 1],
                [np.nan, 1, np.inf, 2, 0],
            )
        else:
            other = np.roll(values, 1)
        a[types], b[types] = values.astype(types[:2]), other.astype(types[3:])
    found = diff("--atol", str(atol), "--rtol", str(rtol), *pair(a, b))
    for key in a:
        x, y = (array.astype(np.result_type(array, "f8")) for array in (a[key], b[key]))
        close = np.isclose(x, y, atol=atol, rtol=rtol, equal_nan=True)
        finite = np.isfinite(x) & np.isfinite(y)
        gap, size = np.abs(x[finite] - y[finite]), np.abs(y[finite])
        row = found[key]
        assert (row["kind"], row["elements"]) == ("changed", x.size)
        assert (row["differing"], row["non_finite"]) == (sum(~close), sum(~close & ~finite))
        assert (row["max_abs"], row["max_rel"]) == (gap.max(), max(gap[size > 0] / size[size > 0]))


def test_a_tolerance_lets_float_types_be_equal(pair, diff):
    values = np.linspace(1, 2, 9) + 1e-9
    models = pair({"f": values, "i": np.int32(1)}, {"f": values.astype("f4"), "i": np.int64(1)})
    assert {path: row["kind"] for path, row in diff(*models).items()} == dict.fromkeys(
        "fi", "retyped"
    )
    assert diff("--rtol", "1e-6", *models).keys() == {"i"}
    assert diff("--rtol", "1e-12", *models)["f"]["kind"] == "changed"


def test_the_edges_of_equality(pair, diff):
    other_nan = np.uint32(0xFFC00001).view("float32")
    a = {
        "nan": np.float32("nan"),
        "zero": np.float32(0),
        "wide": np.int64(2**62),
        "far": np.float64(1e308),
    }
    b = {
        "nan": other_nan,
        "zero": np.float32(-0.0),
        "wide": np.int64(2**62 + 1),
        "far": np.float64(-1e308),
    }
    found = diff(*pair(a, b))
    assert {path: row["max_abs"] for path, row in found.items()} == {
        "zero": 0,
        "wide": 1,
        "far": np.finfo("f8").max,
    }
    assert diff("--atol", "0", *pair(a, b)).keys() == {"wide", "far"}


def test_metadata_is_compared_but_not_the_time_of_saving(tmp_path, modelfs):
    def save(name, **metadata):
        return files.write(tmp_path / name, {"w": np.zeros(1)}, metadata)

    first = save("first", step="1", date_saved="Monday")
    modelfs("diff", first, save("again", date_saved="Friday", step="1"))
    later = save("later", step="2", **{f"k{n}": "\x1b" + "x" * 99 for n in range(30)})
    lines = modelfs("diff", first, later, status=1).stdout.splitlines()
    assert lines[0] == 'config   meta/metadata.json  .step  "1" -> "2"'
    assert lines[1].endswith(f'.k0  (none) -> "\\u001b{"x" * 53}...')
    assert lines[20].endswith("and 11 more; --json lists them all")
    config = json.loads(modelfs("diff", "--json", first, later, status=1).stdout)["config"]
    assert len(config) == 31
    assert config[0] == {"file": "metadata.json", "place": ".step", "a": '"1"', "b": '"2"'}


def test_a_tensor_with_no_shape_is_compared(tmp_path, modelfs):
    for name, value in ("a.h5", h5py.Empty("f4")), ("b.h5", np.float32(1)):
        with h5py.File(tmp_path / name, "w") as file:
            file["w"] = value
    modelfs("diff", "--summary", "--json", tmp_path / "a.h5", tmp_path / "a.h5")
    report = modelfs("diff", tmp_path / "a.h5", tmp_path / "b.h5", status=1).stdout
    assert "float32null -> float32[]" in report


def test_trouble_exits_2(tmp_path, modelfs):
    with h5py.File(tmp_path / "a.h5", "w") as a, h5py.File(tmp_path / "b.h5", "w") as b:
        a["w"] = np.zeros(2, "f4")
        b.create_dataset("w", (2,), "f4", external=[("elsewhere", 0, 8)])
    done = modelfs("diff", tmp_path / "a.h5", tmp_path / "b.h5", status=2)
    assert done.stdout.startswith("unreadable w\n")
    assert "b.h5: w: " in done.stderr
    assert "absent" in modelfs("diff", tmp_path / "a.h5", tmp_path / "absent", status=2).stderr
    for bad in "-1", "nan", "1x", "":
        assert "tolerance" in modelfs("diff", "--atol", bad, "a", "b", status=2).stderr


def test_colour_is_for_terminals_that_want_it(pair, modelfs):
    command = ["diff", *pair({"w": np.zeros(1)}, {"w": np.ones(1)})]
    assert (
        "\033[33mchanged " in on_terminal(modelfs, *command, status=1, env={"NO_COLOR": ""}).stdout
    )
    assert "\033" not in on_terminal(modelfs, *command, status=1, env={"NO_COLOR": "1"}).stdout
    assert "\033" not in modelfs(*command, status=1).stdout
