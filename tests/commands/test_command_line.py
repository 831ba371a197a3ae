"""The command line as a whole: output formats, completion, stream errors and imports."""

import csv
import io
import os
import pickle
import shlex
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "arguments",
    [
        "info",
        "words",
        "models",
        "check",
        "vector police",
        "similarity police army",
        "neighbours police",
        "neighbors police",
        "analogy man police woman",
        "sentences police army",
        "evaluate wordsim353",
        "sql 'select * from documents'",
        "contexts police",
        "concordance police",
        "explain police army",
        "ngrams",
        "compare 'id % 2 = 0' 'id % 2 = 1'",
    ],
)
def test_table_json_and_csv_have_same_columns(news_store, run_cli, arguments):
    name, *options = shlex.split(arguments)
    objects = run_cli(name, news_store.path, *options, "--json").rows
    rows = list(csv.DictReader(io.StringIO(run_cli(name, news_store.path, *options, "--csv").out)))
    assert len(objects) == len(rows) > 0 and list(objects[0]) == list(rows[0])
    assert next(iter(rows[0])) in run_cli(name, news_store.path, *options).out


def test_misspelt_command_suggests_closest_match(run_cli):
    assert "Did you mean concordance?" in run_cli("concordence").err


def test_shell_completes_command_names():
    completion_variables = {
        "_LEXSTORE_COMPLETE": "bash_complete",
        "COMP_WORDS": "lexstore neigh",
        "COMP_CWORD": "1",
    }
    command = [sys.executable, "-m", "lexstore"]
    assert b"neighbours" in subprocess.check_output(command, env=os.environ | completion_variables)


@pytest.mark.parametrize(
    ("command_line", "expected_completions"),
    [
        ("neighbours STORE police --model s", ["plain,svd"]),
        ("evaluate STORE google --model p", ["plain,ppmi"]),
        ("neighbours missing.db police --model s", []),
        ("evaluate STORE word", ["plain,wordsim353"]),
        ("evaluate STORE my", ["file,my"]),
    ],
)
def test_shell_completes_models_and_test_sets(
    news_store, run_cli, monkeypatch, capsys, command_line, expected_completions
):
    monkeypatch.setenv("_LEXSTORE_COMPLETE", "bash_complete")
    monkeypatch.setenv(
        "COMP_WORDS", "lexstore " + command_line.replace("STORE", shlex.quote(str(news_store.path)))
    )
    monkeypatch.setenv("COMP_CWORD", str(len(command_line.split())))
    with pytest.raises(SystemExit):
        run_cli()
    assert capsys.readouterr().out.split() == expected_completions


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full to simulate a full disk")
def test_full_disk_on_stdout_prints_one_error_line(news_store):
    with open("/dev/full", "w") as full_device:
        arguments = [sys.executable, "-m", "lexstore", "info", news_store.path]
        process = subprocess.run(arguments, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1) and "No space left" in process.stderr


def test_sql_result_is_picklable(news_store):
    table = pickle.loads(pickle.dumps(news_store.sql("select 1 as one, count(*) from documents")))
    assert (table, table[0].one, table.columns) == ([(1, 300)], 1, ("one", "count(*)"))


def test_build_omits_retrained_embedding_from_stale_warning(store, tmp_path, caplog):
    (directory := tmp_path / "texts").mkdir()
    for name in "ab":
        (directory / f"{name}.txt").write_text(f"the cat sat on {name}")
    store.build(directory, min_count=1, dim=2)
    store.embed(name="other", min_count=1, dim=2)
    (directory / "a.txt").unlink()
    store.build(directory, min_count=1, dim=2, sync=True)
    assert "removed or replaced: other." in caplog.text


def test_broken_pipe_prints_no_error(news_store):
    arguments = [sys.executable, "-m", "lexstore", "sql", news_store.path, "select * from pairs", "--csv"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_demo_builds_and_queries_store(run_cli, tmp_path):
    outcome = run_cli("demo", tmp_path / "tour")
    assert outcome.status == 0 and "lunar" in outcome.out and "$ lexstore sql" in outcome.out
    assert (tmp_path / "tour" / "wiki.db").exists()


def test_lookup_imports_no_slow_module(news_store):
    script = (
        "import sys; from lexstore.cli import run\n"
        "for command in ('neighbours', 'contexts', 'concordance'):\n"
        "    assert run([command, sys.argv[1], 'police']) == 0\n"
        "slow_modules = {'numba', 'gensim', 'alembic', 'scipy', 'lexstore.formats.corpus.registry'}\n"
        "sys.exit(' '.join(slow_modules & set(sys.modules)) or 0)"
    )
    process = subprocess.run([sys.executable, "-c", script, news_store.path], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_help_imports_no_slow_module():
    script = (
        "import sys; from lexstore.cli import run\n"
        "assert run(['--help']) == 0\n"
        "sys.exit(' '.join({'numba', 'gensim', 'alembic', 'scipy', 'faiss', 'rich'} & set(sys.modules)) or 0)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
