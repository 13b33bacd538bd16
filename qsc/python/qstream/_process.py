"""Runs `qsc` and the executables of plans. Other threads go on meanwhile."""

import functools
import importlib.metadata
import json
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ._errors import BuildError, Diagnostic, Error, InvalidPlan, RejectedPlan


class Ended(NamedTuple):
    code: int
    stdout: bytes
    stderr: str

    def explain(self, program: str) -> str:
        """For an end that has no message of its own."""
        how = f"a signal ({signal.strsignal(-self.code)})" if self.code < 0 else f"the exit code {self.code}"
        return f"{program} ended with {how}\n{self.stderr}".strip()


def run(command: Sequence[str | Path], stdin: bytes = b"") -> Ended:
    """Any exception ends the process, as that of Ctrl-C does."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            stdout, stderr = process.communicate(stdin)
        except BaseException:
            process.kill()
            # A build follows `qsc` to its end, and has the same pipe until then.
            if process.stderr and not process.stderr.closed:
                process.stderr.read()
            process.wait()
            raise
    return Ended(process.returncode, stdout, stderr.decode(errors="replace"))


@functools.cache
def compiler() -> Path:
    """The `qsc` of this package's own wheel. One on the PATH may be of another version."""
    listed = [Path(str(file.locate())) for file in importlib.metadata.files("qstream") or []]
    # `pip install --target` moves it after it has listed it.
    for path in [Path(__file__).parent.parent / "bin" / "qsc", *listed]:
        if path.name == "qsc" and path.is_file():
            return path
    raise Error("the `qsc` command of this package is gone; install it again, with pip's --force-reinstall")


class Answer(NamedTuple):
    result: Any
    diagnostics: list[Diagnostic]


def path_of(spelled: list[int]) -> Path:
    """An answer has a path as its bytes, which need not be UTF-8."""
    return Path(os.fsdecode(bytes(spelled)))


def ask(action: str, plan: Path, text: str | None, flags: Sequence[str]) -> Answer:
    """With a `text`, `plan` only gives that its name and its folder."""
    flags = flags if text is None else [*flags, "--stdin"]
    ended = run([compiler(), "python", action, plan, *flags], (text or "").encode())
    said = ended.stderr.strip().removeprefix("error: ")
    if ended.code != 0:
        raise Error(said if ended.code == 2 else ended.explain("qsc"))
    answer = json.loads(ended.stdout)
    diagnostics = [Diagnostic(**fields) for fields in answer["diagnostics"]]
    match answer["stop"]:
        case "invalid":
            raise InvalidPlan(diagnostics)
        case "rejected":
            raise RejectedPlan(diagnostics)
        case "unbuilt":
            raise BuildError(said)
    return Answer(answer["result"], diagnostics)
