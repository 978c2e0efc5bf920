"""Runs each fuzz target over its seeds, and over the inputs that once broke it."""

import pytest

from support.settings import BUILD, TESTS

from . import seeds


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_seeds_and_finds_break_nothing(run, tmp_path, target):
    seeds.write_seeds(target, tmp_path / "seeds")
    inputs = [*tmp_path.glob("seeds/*"), *TESTS.glob(f"fuzz/finds/{target}-*")]
    done = run(
        BUILD / "tests/fuzz/replay",
        f"--target={target}",
        *inputs,
        env={"TMPDIR": str(tmp_path)},
    )
    assert inputs
    assert done.stdout == f"{len(inputs)} inputs\n"
