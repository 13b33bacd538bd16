"""The tests run against the installed wheel, each in an empty folder."""

from pathlib import Path

import pytest

import qstream

NO_ROWS = {
    "typed": {name: [] for name in ["t", "double", "single", "short", "int", "long", "flag", "note"]},
    "dated": {"Date": [], "Time": [], "level": []},
    "logger": {"millis": [], "force": []},
    "counted": {"a": [], "b": []},
    "sound": {"right": []},
    "link": {"x": []},
}


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plan():
    return qstream.Plan(Path(__file__).with_name("everything.toml"))


@pytest.fixture
def no_rows():
    return NO_ROWS


@pytest.fixture
def replay(plan):
    """Replays `everything.toml`, with no rows for the sources that are not named."""

    def replay(params=None, exact_time=False, **inputs):
        return plan.replay(NO_ROWS | inputs, params, exact_time=exact_time)

    return replay
