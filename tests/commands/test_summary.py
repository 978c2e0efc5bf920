"""diff --summary, the ways of pairing tensors, and diff of folders."""

import json
import shutil

import numpy as np
import pytest

from support import safetensors_files as files
from support.models import fixture
from support.terminal import on_terminal
from support.tree import read_table

NAMES = [f"{layer}.{part}" for layer in ("body.0", "body.1", "head") for part in ("w", "b")]
STEPS = {"body.0": 0, "body.1": 0.5, "head": 0.01}


@pytest.fixture
def base():
    rng = np.random.default_rng(1)
    return {name: rng.normal(size=(70, 301)).astype("f4") for name in NAMES}


@pytest.fixture
def tuned(base):
    rng = np.random.default_rng(2)
    return {
        name: (value + STEPS[name[:-2]] * rng.normal(size=value.shape)).astype("f4")
        for name, value in base.items()
    }


@pytest.fixture
def write(tmp_path):
    def make(name, arrays):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return files.write(tmp_path / name, arrays)

    return make


@pytest.fixture
def summary(modelfs):
    def run(*args, option="--summary", status=1):
        rows = read_table(modelfs("diff", option, *args, status=status).stdout)
        return {row.pop("path"): row for row in rows}

    return run


def figures(a, b, prefix):
    a, b = (
        np.concatenate([v.ravel() for k, v in side.items() if k.startswith(prefix)]).astype("f8")
        for side in (a, b)
    )
    norm = np.linalg.norm
    return pytest.approx([norm(b - a) / norm(a), a @ b / norm(a) / norm(b)], rel=1e-5)


@pytest.mark.parametrize(
    ("option", "order"),
    [
        ("--summary", {"body/1": "2/2", "head": "2/2", "body/0": "0/2"}),
        ("--summary=1", {"body": "2/4", "head": "2/2"}),
        ("--summary=0", {".": "4/6"}),
    ],
)
def test_folders_are_ranked_by_numpys_figures(summary, write, base, tuned, option, order):
    rows = summary(write("a", base), write("b", tuned), option=option)
    assert list(rows) == list(order)
    for path, row in rows.items():
        assert list(row) == ["relative", "cosine", "changed", "tensors"]
        assert f"{row['changed']}/{row['tensors']}" == order[path]
        prefix = path.strip(".").replace("/", ".")
        assert [float(row["relative"]), float(row["cosine"])] == figures(base, tuned, prefix)


def test_json_has_the_figures_of_each_changed_tensor(modelfs, write, base, tuned):
    done = modelfs("diff", "--json", write("a", base), write("b", tuned), status=1)
    rows = json.loads(done.stdout)["tensors"]
    assert len(rows) == 4
    for row in rows:
        assert [row["relative"], row["cosine"]] == figures(
            base, tuned, row["path"].replace("/", ".")
        )


def test_a_nan_comes_first_and_a_counter_does_not_count(summary, write):
    one, steps = np.ones(2, "f4"), np.array(1)
    a = write("a", {"big.w": one, "nan.w": one, "norm.w": one, "norm.steps": steps})
    b = write(
        "b", {"big.w": one * 9, "nan.w": one * np.nan, "norm.w": one, "norm.steps": np.array(99)}
    )
    assert [(path, row["relative"]) for path, row in summary(a, b).items()] == [
        ("nan", "nan"),
        ("big", "8"),
        ("norm", "0"),
    ]


def test_types_are_compared_by_value(summary, write):
    values = np.array([0.5, 2, -8])
    a, b = write("a", {"l.w": values.astype("f4")}), write("b", {"l.w": values.astype("f2")})
    assert summary(a, b, status=0)["l"]["relative"] == "0"


def test_quantisation_error_is_that_of_the_views(summary, modelfs, mount, tmp_path):
    quantised, plain = fixture("llama_q4_k_m.gguf"), tmp_path / "plain.npz"
    modelfs("convert", "--dtype", "bfloat16", quantised, plain.with_suffix(".safetensors"))
    models = plain.with_suffix(".safetensors"), quantised
    a, b = (np.load(mount(model) / ".modelfs/npy/output/weight.npy") for model in models)
    row = summary(*models)["output"]
    assert float(row["relative"]) > 0
    assert [float(row["relative"]), float(row["cosine"])] == figures({"": a}, {"": b}, "")


def test_a_terminal_gets_bars(modelfs, write, base, tuned):
    shown = on_terminal(modelfs, "diff", "--summary", write("a", base), write("b", tuned), status=1)
    assert [line.count("█") for line in shown.stdout.splitlines()] == [0, 15, 0, 0]


def test_a_prefix_is_noticed_and_the_advice_works(modelfs, run, write, base, tuned):
    a = write("a", base)
    b = write("b", {f"_orig_mod.module.{name}": value for name, value in tuned.items()})
    option = modelfs("diff", a, b, status=1).stderr.split("; ")[1].removesuffix(" pairs them\n")
    assert option.startswith("--rename ")
    done = run("sh", "-c", f'modelfs diff {option} "$@"', "-", a, b, status=1)
    assert done.stdout.endswith("6 tensors: 4 changed, 2 equal\n")


def test_a_rename_that_merges_two_paths_is_refused(modelfs, write, base):
    a = write("a", base)
    assert "both" in modelfs("diff", "--rename", "s,/[wb]$,/x,", a, a, status=2).stderr


def test_paths_limit_the_comparison(modelfs, write, base, tuned):
    a, b = write("a", base), write("b", tuned)
    assert modelfs("diff", a, b, "body.0").stdout == "2 tensors: no differences\n"
    assert "3 tensors: 2 changed" in modelfs("diff", a, b, "**/w", status=1).stdout
    assert "absent" in modelfs("diff", a, b, "head", "absent", status=2).stderr


def test_no_config_compares_the_tensors_alone(modelfs):
    models = "-o", "weights_only", fixture("tf215_seq.h5"), fixture("tf215_seq_weights.h5")
    assert "the config differs" in modelfs("diff", *models, status=1).stdout
    assert "no differences" in modelfs("diff", "--no-config", *models).stdout


@pytest.mark.parametrize(
    ("key", "status"), [("rms_norm_eps", 1), ("transformers_version", 0), ("_name_or_path", 0)]
)
def test_a_hugging_face_config_counts(modelfs, copy_model, key, status):
    model = copy_model("llama_base")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps({**config, key: "other"}))
    done = modelfs("diff", fixture("llama_base"), model, status=status)
    assert (key in done.stdout) == bool(status)
    modelfs("diff", "--no-config", fixture("llama_base"), model)


@pytest.fixture
def runs(write, base, tuned, tmp_path):
    for name, arrays in {"a/1": base, "a/2": base, "b/2": tuned, "b/3": base}.items():
        write(f"{name}.safetensors", {key: arrays[key] for key in ("body.0.w", "head.w")})
    return tmp_path / "a", tmp_path / "b"


def test_the_models_of_two_folders_pair_by_place(modelfs, runs):
    lines = modelfs("diff", *runs, status=1).stdout.splitlines()
    assert [line.split()[:2] for line in lines[:-1]] == [
        ["removed", "1.safetensors/body/0/w"],
        ["removed", "1.safetensors/head/w"],
        ["changed", "2.safetensors/head/w"],
        ["added", "3.safetensors/body/0/w"],
        ["added", "3.safetensors/head/w"],
        ["config", "1.safetensors/meta/metadata.json"],
        ["config", "3.safetensors/meta/metadata.json"],
    ]
    assert modelfs("diff", *runs, "2.safetensors/body").stdout == "1 tensor: no differences\n"
    assert "absent" in modelfs("diff", *runs, "absent", status=2).stderr


def test_one_model_is_compared_with_each_of_a_folder(summary, runs):
    rows = summary(runs[0] / "1.safetensors", runs[1], option="--summary=1")
    assert {path: row["changed"] for path, row in rows.items()} == {
        "2.safetensors": "1",
        "3.safetensors": "0",
    }


def test_folders_with_a_damaged_model_are_never_equal(modelfs, runs, tmp_path):
    copy = shutil.copytree(runs[0], tmp_path / "copy")
    modelfs("diff", runs[0], copy)
    (copy / "1.safetensors").write_bytes(b"")
    done = modelfs("diff", runs[0], copy, status=2)
    assert done.stdout == "2 tensors: 2 equal; 1 model not compared\n"
    assert not json.loads(modelfs("diff", "--json", runs[0], copy, status=2).stdout)["equal"]
