"""Each call collects its own warnings, and a message names arguments as its interface formats them."""

import pytest

import lexstore
from lexstore.common.system.threads import map_in_threads
from lexstore.common.warning_log import collect_warnings, log_warning


def test_nested_collectors_receive_warnings_from_worker_threads(caplog):
    with collect_warnings() as outer_messages:
        log_warning("first")
        with collect_warnings() as inner_messages:
            list(map_in_threads(log_warning, ["second"], workers=2))
        with collect_warnings(propagate=False) as suppressed_messages:
            log_warning("third")
    assert (outer_messages, inner_messages) == (["first", "second"], ["second"])
    assert suppressed_messages == ["third"] and caplog.messages == ["first", "second"]


def test_result_contains_only_the_warnings_of_its_call(news_store):
    assert "stop list" in news_store.contexts("police", stop=["zzzz"]).warnings[0]
    assert news_store.contexts("police").warnings == []


def test_error_names_the_argument_in_python_and_the_flag_in_a_command(store, run_cli, tmp_path):
    (tmp_path / "text.txt").write_text("a b")
    with pytest.raises(lexstore.BudgetError, match=r"use memory='\d+MB' or more"):
        store.ingest(tmp_path / "text.txt", memory="1MB")
    assert "use --memory " in run_cli("ingest", store.path, tmp_path / "text.txt", "--memory", "1MB").err
