from pathlib import Path

import pytest

from support import EXAMPLES, command
from turnout import Router


@pytest.fixture(scope="session")
def agents_file(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Trained by the command, so that the package is held against it."""
    file = tmp_path_factory.mktemp("routers") / "agents.turnout"
    command("train", EXAMPLES / "agents.jsonl", "--model", "small", "-o", file)
    return file


@pytest.fixture(scope="session")
def agents(agents_file: Path) -> Router:
    return Router.load(agents_file)


@pytest.fixture(scope="session")
def shop() -> Router:
    """Its routes have parents, targets and metadata."""
    return Router.train(EXAMPLES / "routes.yaml", model="small")
