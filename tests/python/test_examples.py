import doctest
import re
from pathlib import Path

import pytest

import turnout
from support import EXAMPLES, ROOT, python


def test_the_langgraph_edge() -> None:
    texts = ["I was billed twice", "I forgot my password", "tell me a joke"]
    printed = python(EXAMPLES / "python/langgraph_edge.py", *texts, LANGSMITH_TRACING="false")
    assert printed.splitlines() == ["This is invoices.", "This is sign_in.", "This is ask_again."]


def test_the_choice_of_tools() -> None:
    printed = python(
        EXAMPLES / "python/mcp_tools.py", "will it rain in Oslo?", "how much is 20 euros in yen?"
    )
    chosen = [line.split() for line in printed.splitlines()]
    assert [(tools[0], len(tools)) for tools in chosen] == [("get_forecast", 3), ("convert_currency", 3)]


def test_the_packages_own_example() -> None:
    assert doctest.testmod(turnout) == (0, 2)


def test_the_manual(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Runs its blocks of Python as one program."""
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert blocks
    exec("".join(block for block in blocks if "litellm" not in block), {})
