"""Transcripts: resuming, damage, and the binary's reading of them."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import throughline as tl
from provider import MODEL, Provider, call

Start = Callable[..., tl.Conversation]


@pytest.fixture
def path(tmp_path: Path, start: Start, provider: Provider) -> Path:
    """The transcript of one turn, with a result too long for the prompt."""
    path = tmp_path / "logs" / "chat.jsonl"
    provider.script = [call("Run")]
    with start(path=path, window=8000) as chat:
        chat.add_user("Build it, s'il vous plaît.")
        text = "noise\n" * 2000 + "ticket: K-417\n" + "noise\n" * 2000
        chat.add_result(chat.reply().calls[0], text)
        chat.reply()
    return path


def test_a_resumed_conversation_recalls_whole_outputs(
    path: Path, start: Start, provider: Provider
) -> None:
    chat = start(path=path)
    chat.add_user("Which ticket?")
    provider.script = [call("Recall", query="ticket")]
    chat.reply()
    assert "s'il vous plaît" in provider.last
    assert "K-417" in provider.last


def test_exported_records_resume_too(path: Path) -> None:
    stored = tl.History(MODEL, path=path)
    assert tl.History(MODEL, records=stored.export()).export() == stored.export()


def test_a_log_cut_anywhere_resumes_and_is_reported_once(
    path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    whole = path.read_bytes()
    line_ends = [index + 1 for index, byte in enumerate(whole) if byte == ord("\n")]
    for end in [*range(0, len(whole), 211), *line_ends, *(end - 1 for end in line_ends)]:
        path.write_bytes(whole[:end])
        with tl.History(MODEL, path=path) as history:
            history.add_user("Carry on.")
            expected = next(iter(tl.Driver(history))).body
        caplog.clear()
        with tl.History(MODEL, path=path) as history:
            assert next(iter(tl.Driver(history))).body == expected
        assert caplog.messages == []


def test_a_torn_line_is_reported(path: Path, caplog: pytest.LogCaptureFixture) -> None:
    path.write_bytes(path.read_bytes()[:-20])
    tl.History(MODEL, path=path)
    assert "skipped 1 damaged record" in caplog.text


def test_a_call_left_by_a_crash_is_interrupted(
    path: Path, start: Start, provider: Provider
) -> None:
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-2]))
    start(path=path).reply()
    assert "Interrupted, outcome unknown" in provider.last


def test_a_bom_and_crlf_change_nothing(path: Path) -> None:
    expected = tl.History(MODEL, path=path).export()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert tl.History(MODEL, path=path).export() == expected


def test_another_set_up_is_reported(path: Path, caplog: pytest.LogCaptureFixture) -> None:
    tl.History(MODEL, path=path, tools=[tl.Tool("Other")])
    assert "differ from those given" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"), [("my notes\n", "not a transcript"), ('{"throughline":2}\n', "format 2")]
)
def test_another_file_is_left_alone(tmp_path: Path, content: str, cause: str) -> None:
    path = tmp_path / "other"
    path.write_text(content)
    with pytest.raises(tl.StorageError, match=cause):
        tl.History(MODEL, path=path)
    assert path.read_text() == content


def test_one_conversation_at_a_time_has_it_open(path: Path) -> None:
    with tl.History(MODEL, path=path) as first, pytest.raises(tl.StorageError, match="has it open"):
        tl.History(MODEL, path=path)
    with pytest.raises(tl.UsageError, match="closed"):
        first.add_user("Hi")


def test_only_its_owner_can_read_it(path: Path) -> None:
    files = [file for file in path.parent.rglob("*") if file.is_file()]
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600, 0o600]


@pytest.mark.skipif("THROUGHLINE" not in os.environ, reason="THROUGHLINE names the binary")
def test_the_binary_inspects_it(path: Path, tmp_path: Path) -> None:
    command = [os.environ["THROUGHLINE"], "inspect", "--json", path]
    report = subprocess.check_output(command, env={"HOME": str(tmp_path)}, cwd=tmp_path)
    assert json.loads(report)["calls"] == 2


def test_a_tilde_is_the_home_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    tl.History(MODEL, path="~/chat.jsonl")
    assert os.listdir(tmp_path) == ["chat.jsonl"]
