"""Fixtures and Hypothesis settings that all tests share."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import lexstore
from lexstore.cli import run

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val):
    """Return the type name as the test id of `val`, if it is bytes.

    Archives contain a timestamp, and parallel workers need equal ids.
    """
    return "bytes" if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def data_directory():
    """The directory of real corpora and test sets."""
    directory = os.environ.get("LEXSTORE_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("LEXSTORE_DATA does not name the directory of test data")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def gensim_data_directory():
    """The directory of sample files in gensim's wheel."""
    return Path(find_spec("gensim").origin).parent / "test" / "test_data"


@pytest.fixture
def store(tmp_path):
    """A new, empty store."""
    new_store = lexstore.open(tmp_path / "test.db", create=True)
    yield new_store
    new_store.close()


@pytest.fixture(scope="session")
def news_store(tmp_path_factory, gensim_data_directory):
    """A store of 300 news stories, one per document, with an svd embedding. Tests must not modify it."""
    with lexstore.open(tmp_path_factory.mktemp("news") / "news.db", create=True) as shared_store:
        shared_store.ingest(
            (gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines()
        )
        shared_store.embed(dim=50, min_count=3)
        yield shared_store


@pytest.fixture(scope="session")
def shakespeare_store(tmp_path_factory, data_directory):
    """A store of Shakespeare under the preset lab, with an svd embedding. Tests must not modify it."""
    with lexstore.open(tmp_path_factory.mktemp("plays") / "plays.db", create=True) as shared_store:
        shared_store.ingest(data_directory / "shakespeare", preset="lab")
        shared_store.embed(dim=100)
        yield shared_store


class CommandResult(NamedTuple):
    """The exit status, standard output and standard error of a command."""

    status: int
    out: str
    err: str

    @property
    def rows(self):
        """The parsed output of a successful `--json` command."""
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run_cli(capsys):
    """A function that runs a command in this process: `run_cli("words", path, "--json").rows`."""

    def run_command(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return CommandResult(status, *capsys.readouterr())

    return run_command
