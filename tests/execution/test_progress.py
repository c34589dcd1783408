from rich.console import Console

from hgss_tune.execution.progress import Progress, Tally


def test_the_total_comes_first_and_counts_earlier_work():
    tallies = [Tally("one [red]", 2, 5), Tally("two", 0, 5)]
    progress, console = Progress(tallies, "trials"), Console()
    progress.advance(tallies[1], 71.0, "trial 0 complete")
    with console.capture() as shown:
        console.print(progress)
    _, total, one, two = (line.split() for line in shown.get().splitlines())
    assert total[:4] == ["all", "studies", "3/10", "-"]
    assert (one[:3], two[:3]) == (["one", "[red]", "2/5"], ["two", "1/5", "71.00"])
