from rich.console import Console

from hgss_tune.execution.progress import Progress, Start


def test_the_total_comes_first_and_counts_earlier_work(capsys):
    progress = Progress({"one [red]": Start(2, 5, 80.0), "two": Start(0, 5)}, "trials")
    progress.advance("two", 71.0, "trial 0 complete")
    assert "two: 1/5 trials, best validation 71.00" in capsys.readouterr().err
    console = Console(width=100)
    with console.capture() as shown:
        console.print(progress.table())
    total, one, two = shown.get().splitlines()
    assert all(word in total for word in ("all studies", "3/10"))
    assert all(word in one for word in ("one [red]", "2/5", "80.00"))
    assert all(word in two for word in ("two", "1/5", "71.00"))


def test_the_best_is_the_lowest_where_lower_is_better(capsys):
    progress = Progress({"loss": Start(1, 5, 0.5, sign=-1)}, "trials")
    for score in (0.25, 0.75, None):
        progress.advance("loss", score, "")
    assert capsys.readouterr().err.count("best validation 0.25") == 3


def test_the_time_left_follows_the_pace_of_this_launch(monkeypatch):
    progress, left = Progress({"one": Start(2, 6)}, "trials"), []
    for now in (100, 110, 130, 131):
        monkeypatch.setattr("time.monotonic", lambda now=now: now)
        progress.advance("one", None, "")
        left.append(progress.seconds_left)
    assert left == [None, 20, 15, 0]
