"""The examples of the manual do what it shows."""

import doctest
import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs/reference/python.md"


def test_the_examples():
    page = PAGE.read_text()
    for name, plan in re.findall(r"<!-- file: (\S+) -->\n```toml\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(plan)
    typed = "\n".join(re.findall(r"```pycon\n(.*?)```", page, re.DOTALL))
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(typed, {}, PAGE.name, None, 0))
    assert outcome.attempted > 0 and outcome.failed == 0
