import functools

import pytest

from support.models import fixture, fixture_names
from support.tree import snapshot


@pytest.fixture(scope="session")
def original(tf114, tmp_path_factory):
    """original(name, ...) is a fixture, or a model that judges/tf1_models.py writes once."""

    @functools.cache
    def find(name, *arguments):
        if name in fixture_names("tf114_*"):
            return fixture(name)
        folder = tmp_path_factory.mktemp(name)
        tf114("tf1_models.write", folder, name, *arguments)
        return folder

    return find


@pytest.fixture(scope="session")
def before(judge, original):
    """before(version, name) is what tf1.observe finds in the original."""
    return functools.cache(lambda version, name: judge(version)("tf1.observe", original(name)))


@pytest.fixture
def refused(modelfs):
    """refused(model, "mv", old, new) is the message, once it is clear that nothing changed."""

    def attempt(model, command, *arguments):
        stored = snapshot(model)
        message = modelfs(command, model, *arguments, status=1).stderr
        assert snapshot(model) == stored
        return message

    return attempt
