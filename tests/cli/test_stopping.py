"""What a command says and returns when it is stopped."""

import signal

import pytest

from benchmarks.local_cluster import wait_until
from hgss_tune.cli import stopping
from hgss_tune.cli.stopping import Stopped, stoppable


def test_an_error_after_the_time_budget_is_still_an_error(capsys):
    with pytest.raises(OSError, match="the disk is full"), stoppable("All is saved.", 0.001):
        wait_until(lambda: stopping._state.stop, "the budget to pass")
        raise OSError("the disk is full")
    assert not capsys.readouterr().err


def test_an_error_that_a_signal_has_caused_is_no_news(capsys):
    with pytest.raises(Stopped) as stop, stoppable("All is saved."):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            raise OSError("Ray is gone")
    assert stop.value.exit_code == 143
    assert capsys.readouterr().err == "Stopped by SIGTERM. All is saved.\n"
