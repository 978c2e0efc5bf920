"""/.modelfs/signatures says what a TensorFlow model takes and gives."""

import pytest

from support.models import fixture


@pytest.fixture
def signatures(mount, run):
    def read(name):
        text = run("cat", mount(fixture(name), "ro") / ".modelfs/signatures").stdout
        return [row.split("\t") for row in text.splitlines()]

    return read


def test_a_sparse_input_is_three_tensors(signatures):
    assert signatures("tf114_ckpt_sparse") == [
        ["sparse placeholder w1", "input", "w1/shape:0", "int64", "[?]"],
        ["sparse placeholder w1", "input", "w1/values:0", "float64", "[?]"],
        ["sparse placeholder w1", "input", "w1/indices:0", "int64", "[?,?]"],
    ]


def test_a_traced_call_wants_a_list_with_batch_size_one(signatures):
    assert [row[1:] for row in signatures("tf24_subclassed") if row[0] == "call()"] == [
        ["input", "data[0] (M15)", "float32", "[1,3]"],
        ["input", "data[1] (H1)", "float32", "[1,3]"],
        ["input", "data[2] (H4)", "float32", "[1,3]"],
        ["output", "result", "float32", "[1,3]"],
    ]


def test_each_meta_graph_is_listed_under_its_tags(signatures):
    assert signatures("tf114_saved_model") == [
        row
        for tag in ("serve", "train")
        for row in (
            [f"{tag}: serving_default", "input", "x", "float32", "[?,4,4,1]"],
            [f"{tag}: serving_default", "output", "w", "float32", "[3,3,1,2]"],
            [f"{tag}: serving_default", "output", "y", "float32", "[?,2]"],
            [f"{tag}: placeholder", "input", "X:0", "float32", "[?,4,4,1]"],
            [f"{tag}: placeholder", "input", "Y:0", "float32", "[?,2]"],
        )
    ]


def test_python_arguments_tell_the_options_apart(signatures):
    rows = [row for row in signatures("tf215_keras_adam") if row[0].startswith("__call__() option")]
    assert {row[2] for row in rows if row[3] == "python"} == {
        "training=False",
        "training=True",
        "mask=None",
    }


def test_a_text_graph_says_why_nothing_is_listed(signatures):
    ((note,),) = signatures("tf114_saved_model_pbtxt")
    assert note.startswith("# the graph in saved_model.pbtxt is in text format")
