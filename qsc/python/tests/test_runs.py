"""Checks, builds, parameters, losses and requirements."""

import pickle
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import qstream

SIGNAL = """
source.a = { kind = 'simulate', rate = '2 Hz', class = 'event', columns.x = { type = 'f64', signal = '4 * t' } }
sink.out = { from = 'a', kind = 'csv', path = '-' }
"""
LATE = SIGNAL.replace("path = '-'", "path = '-', qos.max_delay = '1 ns'")


def test_a_check_gives_the_verdict():
    assert qstream.Plan.from_text(SIGNAL).check()["admitted"] is True
    report = qstream.Plan.from_text(LATE).check()
    assert (report["admitted"], report["violations"][0]["constraint"]) == (False, "max_delay")
    assert qstream.Plan.from_text(LATE).check(replay_only=True)["admitted"] is True
    with pytest.raises(qstream.RejectedPlan, match="help: admitted with max_delay"):
        qstream.Plan.from_text(LATE).build()


def test_a_mistake_is_raised_with_its_line_and_its_fix():
    Path("-rig é.toml").write_text(SIGNAL.replace("from = 'a'", "from = 'a', overwrit = true"))
    plan = qstream.Plan("-rig é.toml")
    for method in [plan.check, plan.build, plan.replay]:
        with pytest.raises(qstream.InvalidPlan, match=r"rig é.toml:3") as raised:
            method()
        (diagnostic,) = pickle.loads(pickle.dumps(raised.value)).diagnostics
        assert (diagnostic.line, diagnostic.fixes) == (3, ["did you mean `overwrite`?"])
    Path("-rig é.toml").write_text(SIGNAL)
    assert plan.check()["admitted"]
    with pytest.raises(FileNotFoundError):
        qstream.Plan("other.toml")
    with pytest.raises(ValueError, match="from_text"):
        qstream.Plan(SIGNAL)


def test_a_plan_from_text_finds_the_files_in_its_folder():
    Path("beside").mkdir()
    Path("beside/own.rs").write_text("pub fn twice(x: f64) -> f64 { 2.0 * x }\n")
    text = "functions = 'own.rs'" + SIGNAL.replace("4 * t", "twice(t)")
    assert qstream.Plan.from_text(text, folder="beside").check()["admitted"]
    with pytest.raises(qstream.InvalidPlan, match=r"own\.rs"):
        qstream.Plan.from_text(text).check()


def test_a_build_gives_an_executable_and_its_warnings():
    idle = SIGNAL.splitlines()[1].replace("source.a", "source.idle")
    with pytest.warns(qstream.PlanWarning, match="idle"):
        executable = qstream.Plan.from_text(SIGNAL + idle).build()
    assert subprocess.check_output([executable, "--replay", "--duration=1s"]) == b"time,x\n0,0.0\n0.5,2.0\n"
    assert executable.with_suffix(".service").exists()


def test_parameters(replay):
    params = {"gain": np.float64(0.1), "label": 'a="b"', "is_on": np.True_, "curve": np.array([1e-7, 2])}
    (row,) = replay(params, link={"x": [3]})["scaled"].to_pylist()
    assert row == {"time": 0, "y": 0.1 * 3, "tag": 'a="b"', "running": True, "curved": 1e-7 + 6}
    for params, message in [({"Gain": 1}, "did you mean `gain`"), ({"gain": 11}, "`gain` has to be")]:
        with pytest.raises(qstream.ReplayError, match=message):
            replay(params)
    with pytest.raises(TypeError, match="`gain` is None"):
        replay({"gain": None})


def test_a_source_that_is_left_out_reads_its_own_file_unless_it_is_live(plan, no_rows):
    def without(name):
        return {other: table for other, table in no_rows.items() if other != name}

    with pytest.raises(qstream.ReplayError, match=r"cannot read counted\.csv"):
        plan.replay(without("counted"))
    Path("counted.csv").write_text("1,2\n")
    assert plan.replay(without("counted"))["counted"].to_pylist() == [{"time": 0, "a": 2, "b": 1}]
    with pytest.raises(qstream.ReplayError, match="`link` is live"):
        plan.replay(without("link"))
    with pytest.raises(qstream.ReplayError, match="no source `lnik`"):
        plan.replay({"lnik": {}})
    with pytest.raises(qstream.ReplayError, match="never ends"):
        qstream.Plan.from_text(SIGNAL).replay()


def test_a_replay_touches_nothing_that_the_plan_names(no_rows, plan):
    Path("out.csv").write_text("of a live run")
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.bind(("127.0.0.1", 0))
        peer.setblocking(False)
        inputs = {
            "link": {"x": [1]},
            "dated": {"Date": ["2024-01-31"], "Time": ["10:00"], "level": [1]},
            "logger": {"millis": [0], "force": [1]},
            "sound": {"right": [0.5]},
        }
        results = plan.replay(no_rows | inputs, {"port": peer.getsockname()[1]})
        with pytest.raises(BlockingIOError):
            peer.recv(1)
    rows = {name: len(table) for name, table in results.items()}
    assert rows == {"typed": 0, "dated": 1, "logger": 1, "counted": 0, "sound": 1, "scaled": 1}
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out.csv": "of a live run"}


def test_a_loss_is_raised_with_the_rest(replay):
    with pytest.raises(
        qstream.LossError, match=r"`link`: 1 late tuple dropped, the first at row 2.*disorder"
    ) as raised:
        replay(link={"time": [0, 2, 1, 3], "x": [1, 2, 300, 4]})
    results = pickle.loads(pickle.dumps(raised.value)).results
    assert results["scaled"]["y"].to_pylist() == [1, 2, 4]
    assert results.report["sources"]["link"]["late"] == 1
    assert results.requirements["low"].verdict == "undecided"


def test_skipped_rows_are_warned_of(replay):
    with pytest.warns(qstream.ReplayWarning) as warned:
        results = replay(logger={"millis": [0, None, 10, 15, 20], "force": [2, 0, 4, 1e6, 6]})
    assert results["logger"]["force"].to_pylist() == [1, 2, 3]
    assert [str(warning.message) for warning in warned] == results.warnings
    assert "row 1" in results.warnings[0] and "row 3" in results.warnings[1]
    assert "skipped 2 bad rows" in results.warnings[-1]
    assert warned[0].filename.endswith("conftest.py")


def test_requirements(plan, no_rows):
    passed = plan.test(no_rows | {"link": {"x": [1, 97.5]}}).requirements["low"]
    assert (passed.verdict, passed.triggers, passed.margin, len(passed.violations)) == ("pass", 2, 2.5, 0)
    with pytest.raises(
        AssertionError, match=r"`low` fails at 1 of its 3 triggers, the first at 0\.1 s"
    ) as raised:
        plan.test(no_rows | {"link": {"x": [1, 104, 2]}})
    assert raised.value.results.requirements["low"].violations.to_pylist() == [
        {"time": 0.1, "x": 104, "margin": -4}
    ]
    with pytest.raises(qstream.RequirementError, match="nothing in the inputs triggers `low`"):
        plan.test(no_rows)


def test_a_plant_computes_a_source_that_is_left_out():
    plan = qstream.Plan.from_text("""
        source.a = { kind = 'simulate', rate = '10 Hz', class = 'step', columns.x = { type = 'f64', signal = '0' } }
        stream.next = { from = 'a', select = { y = 'x + 1' } }
        sink.out = { from = 'next', kind = 'csv', path = 'out.csv', qos.max_delay = '10 ms' }
        plant.a = { from = 'out', columns.x = 'y', duration = '500 ms' }
    """)
    assert plan.replay()["out"]["y"].to_pylist() == [1, 2, 3, 4, 5]
    assert plan.replay(duration=0.2)["out"]["y"].to_pylist() == [1, 2]
    with pytest.raises(qstream.Error, match="asks for nothing"):
        plan.test()
    assert not list(Path().iterdir())


def test_threads_replay_at_once(replay):
    def total(gain):
        return replay({"gain": gain}, link={"x": np.ones(1000)})["scaled"]["y"].to_numpy().sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(8))) == [1000 * gain for gain in range(8)]
