import sys

import pytest

from dashboard.cli import main
from dashboard.pages.explorer.panes.limits import PANE_LIMITS_KEY, PaneLimits
from tests.dashboard import explorer_client


@pytest.fixture
def client():
    return explorer_client.get_client()


@pytest.fixture
def set_limits(client, monkeypatch):
    """Return a function that configures the app with `PaneLimits(**fields)` for this test."""
    config = client.application.config
    return lambda **fields: monkeypatch.setitem(config, PANE_LIMITS_KEY, PaneLimits(**fields))


@pytest.fixture
def call():
    return explorer_client.call_api


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Return a function that runs the CLI, asserts its exit `status` and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["occam-canvas", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert exit_info.value.code == status, output.err
        return output

    return run_command
