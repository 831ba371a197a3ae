"""`--config`: the tables [ingest] and [embed] configure their own command, or their own stage of `build`."""

import pytest

import lexstore

GLOBAL_SETTINGS = 'corpus = "in.txt"\nstore = "out.db"\nmin-count = 1\ndim = 2\n'
TWO_WINDOWS = "[ingest]\nwindow = 3\n[embed]\nwindow = 2\n"


@pytest.fixture
def run_with_config(tmp_path, run_cli):
    """A function that runs a command with a TOML file of `GLOBAL_SETTINGS` followed by `config_text`."""
    (tmp_path / "in.txt").write_text("the cat sat on the mat and the dog sat on the rug")

    def run_command(command_name, config_text, *arguments):
        (tmp_path / "c.toml").write_text(GLOBAL_SETTINGS + config_text)
        return run_cli(command_name, "--config", tmp_path / "c.toml", *arguments)

    return run_command


def read_windows(directory):
    """Return the counting window and the training window of the store in `directory`."""
    with lexstore.open(directory / "out.db") as store:
        [embedding] = store.models()
        return store.settings.window, embedding.parameters["window"]


@pytest.mark.parametrize(
    ("config_text", "arguments", "expected_windows"),
    [
        (TWO_WINDOWS, [], (3, 2)),
        (TWO_WINDOWS, ["--window", 4], (4, 4)),
        ("window = 3\n", [], (3, 3)),
        ("window = 3\n[embed]\nwindow = 2\n", [], (3, 2)),
        ("[ingest]\nwindow = 3\n", [], (3, 5)),
        ("[embed]\nwindow = 2\n", [], (5, 2)),
        ("[build]\nwindow = 3\n", [], (3, 3)),
    ],
)
def test_table_configures_its_stage_of_build(
    run_with_config, tmp_path, config_text, arguments, expected_windows
):
    outcome = run_with_config("build", config_text, *arguments)
    assert outcome.status == 0, outcome.err
    assert read_windows(tmp_path) == expected_windows


def test_table_configures_its_command(run_with_config, tmp_path):
    for command_name in ("ingest", "embed"):
        outcome = run_with_config(command_name, TWO_WINDOWS)
        assert outcome.status == 0, outcome.err
    assert read_windows(tmp_path) == (3, 2)


def test_only_build_rejects_two_memory_budgets(run_with_config):
    config_text = '[ingest]\nmemory = "3GB"\n[embed]\nmemory = "4GB"\n'
    outcome = run_with_config("build", config_text)
    assert outcome.status == 1 and "sets memory twice" in outcome.err
    assert run_with_config("ingest", config_text).status == 0


@pytest.mark.parametrize(
    ("config_text", "expected_message"),
    [("[embed]\nwindw = 2", "did you mean window"), ('[embed]\nwindow = "wide"', "embed.window: 'wide'")],
)
def test_invalid_setting_in_table_is_reported(run_with_config, config_text, expected_message):
    outcome = run_with_config("build", config_text)
    assert outcome.status == 1 and expected_message in outcome.err
