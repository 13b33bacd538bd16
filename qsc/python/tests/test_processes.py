"""The installed command, a machine without Rust, and Ctrl-C."""

import importlib.resources
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import qstream

QSC = Path(sys.executable).with_name("qsc")
NEVER_BUILT = """
source.a = { kind = 'simulate', rate = '3 Hz', class = 'event', columns.x = { type = 'f64', signal = 't' } }
sink.out = { from = 'a', kind = 'discard' }
"""


def remove_rust(monkeypatch):
    monkeypatch.setenv("PATH", "")
    for name in ["CARGO", "RUSTC"]:
        monkeypatch.delenv(name, raising=False)


def processes_with(word):
    """The living processes that have `word` in their command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [int(path.parent.name)] * (word.encode() in path.read_bytes())
        except OSError:
            continue
    return found


def wait_until(holds):
    deadline = time.monotonic() + 600
    while not (result := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def interrupt(work, is_under_way):
    """Presses Ctrl-C from another thread, which only runs if `work` releases the GIL."""

    def press():
        wait_until(is_under_way)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(press)
        work()
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def endless(tmp_path, monkeypatch):
    """A pipe that has given its first rows, and a folder for temporary files."""
    os.mkfifo(pipe := tmp_path / "pipe")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with open(pipe, "r+b", buffering=0) as writer:
        writer.write(b"time,x\n" + b"0,1\n" * 10)
        yield pipe


def test_the_package_has_type_hints():
    assert importlib.resources.files(qstream).joinpath("py.typed").is_file()


def test_without_rust_all_works_but_a_build(monkeypatch):
    remove_rust(monkeypatch)
    Path("log.csv").write_text("time,x\n0,1\n1,2\n")
    Path("plan.toml").write_bytes(subprocess.check_output([QSC, "init", "log.csv"]))
    subprocess.check_output([QSC, "check", "plan.toml"])
    subprocess.check_output([QSC, "plot", "log.csv", "--out", "log.png"])
    assert Path("log.png").read_bytes().startswith(b"\x89PNG")
    ran = subprocess.run([QSC, "run", "plan.toml"], capture_output=True, text=True, check=False)
    assert ran.returncode == 2 and "https://rustup.rs" in ran.stderr
    plan = qstream.Plan("plan.toml")
    assert plan.check()["admitted"]
    for method in [plan.build, plan.replay]:
        with pytest.raises(qstream.BuildError, match=r"needs Rust .* https://rustup\.rs"):
            method()


def test_a_second_replay_compiles_nothing(replay, monkeypatch):
    replay()
    remove_rust(monkeypatch)
    assert replay({"gain": 2}, link={"x": [4]})["scaled"]["y"].to_pylist() == [8]


def test_only_a_compressed_file_needs_an_executable_with_its_codec(replay, monkeypatch):
    replay()
    remove_rust(monkeypatch)
    Path("log.csv").write_text("x\n1\n")
    assert len(replay(link="log.csv")["scaled"]) == 1
    with pytest.raises(qstream.BuildError):
        replay(link="log.csv.gz")


def test_ctrl_c_ends_a_replay(replay, endless, tmp_path):
    interrupt(lambda: replay(link=endless), lambda: processes_with(f"link={endless}"))
    assert not processes_with(str(endless))
    assert list(tmp_path.iterdir()) == [endless]


def test_a_replay_that_a_signal_has_stopped_gives_no_results(replay, endless, tmp_path):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(replay, link=endless)
        wait_until(lambda: running.done() or list(tmp_path.glob("*/*sink*")))
        (process,) = processes_with(f"link={endless}")
        os.kill(process, signal.SIGINT)
        with pytest.raises(qstream.ReplayError, match="a signal has stopped the replay"):
            running.result()


def test_ctrl_c_ends_a_build_and_all_that_it_has_started(tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "compiler")
    cargo = tmp_path / "cargo"
    cargo.write_text(f"#!/bin/sh\ncat '{pipe}' &\nwait\n")
    cargo.chmod(0o755)
    monkeypatch.setenv("CARGO", str(cargo))
    plan = qstream.Plan.from_text(NEVER_BUILT)
    interrupt(lambda: plan.replay(duration=1), lambda: processes_with(str(pipe)))
    wait_until(lambda: not processes_with(str(tmp_path)))
