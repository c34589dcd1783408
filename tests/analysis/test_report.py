"""The whole report, with names that are code in each of its formats."""

import csv
import html
import json
import os
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from analysis.report.contents import write_report
from analysis.report.figures import KINDS
from hgss_tune.api import Results
from tests.analysis.made_up import final_run, searched_result, study_result, trial

pytestmark = pytest.mark.figures

DATASET = '=1+1,"<img src=x onerror=alert(1)>" | $\\bad{ 5% #_&~^'
VARIANT = "[bold]<img>*x* _y_ `z` $\\frac$ é 图\x1b[2J\n\\input{/no}"
SHOWN_VARIANT = "[bold]<img>*x* _y_ `z` $\\frac$ é 图\\x1b[2J\\n\\input{/no}"


def written(results, out):
    return str(Results(write_report(results, out)))


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def report(ample, tmp_path_factory):
    """The folder and stdout."""
    graph = ample
    out, same = tmp_path_factory.mktemp("report"), {"name": DATASET, "shift": "hom-high"}
    results = [
        searched_result(graph, "erm", 70, **same),
        searched_result(graph, "hei", 80, sweep=(2, 4), **same),
        study_result(graph, "hei", variant=VARIANT, **same),
        study_result(graph, "inpl", trials=[trial(0, None, "out_of_memory")], **same),
        *(study_result(graph, m, trials=[trial(0, 70.0)], name=DATASET) for m in ("erm", "hei")),
    ]
    return out, written(results, out)


def test_every_kind_of_figure_in_both_formats(report):
    figures = list((report[0] / "figures").iterdir())
    for suffix, start in {".pdf": b"%PDF", ".png": b"\x89PNG"}.items():
        own = [path for path in figures if path.suffix == suffix]
        # test_real_shifts.py has a graph with known environments.
        assert {path.name.split("__")[0] for path in own} == set(KINDS) - {"known"}
        assert all(path.read_bytes().startswith(start) for path in own)


def test_the_csv_files(report):
    results, trials = rows(report[0] / "results.csv"), rows(report[0] / "trials.csv")
    cell = ["dataset", "shift", "backbone", "method", "variant"]
    assert list(results[0]) == [
        *cell,
        "protocol",
        "group",
        "metric",
        "mean",
        "std",
        "n",
        "nodes",
        "failed",
        "best_in_warmup",
        "old_warmup_rule",
    ]
    assert list(trials[0])[:12] == [
        *(*cell, "tuning_split", "number", "state", "value", "epochs", "seconds"),
        "backbone.hidden",
    ]
    assert len(trials) == 12 + 12 + 2 + 1 + 2
    results = [row for row in results if row["shift"] == "hom-high"]
    assert len({(row["method"], row["variant"], row["group"]) for row in results}) == len(results)
    full = [[r["variant"], r["mean"], r["std"], r["n"]] for r in results if r["group"] == "full"]
    assert full[2:] == [[VARIANT, "74.0", "3.1623", "5"], ["", "", "", "0"]]

    printed = {row["method"]: row["full"] for row in rows(report[0] / "tables.csv")}
    assert (printed[f"hei ({VARIANT})"], printed["inpl†"]) == ("74.00 ± 3.16*", "OOM")
    assert "majority class" in printed

    compared = rows(report[0] / "comparisons.csv")[0]
    assert (compared["group"], compared["verdict"]) == ("low", "better")
    assert {row["value"] for row in rows(report[0] / "sweeps.csv")} == {"2", "4"}
    assert rows(report[0] / "pooled.csv")[0]["graphs"].startswith(f"'{DATASET}")
    for path in set(report[0].glob("*.csv")) - {report[0] / "pooled.csv"}:
        assert {row["dataset"] for row in rows(path)} == {f"'{DATASET}"}


def test_the_terminal_cuts_nothing(report):
    stdout = report[1]
    assert "\x1b" not in stdout
    assert all(word in stdout for word in [*DATASET.split(), *SHOWN_VARIANT.split(" ")])
    assert "74.00 ± 3.16*" in stdout
    assert re.findall(r"(?m)^(.+)\n=+$", stdout) == [
        "Across graphs",
        "Test scores",
        "Sweeps",
        "Verdicts",
        "Diagnostics",
    ]


def test_the_terminal_fits_80_columns(graph, tmp_path):
    long = {"backbone": "glognn++", "name": "chameleon-filtered-again", "trials": [trial(0, 70.0)]}
    results = [
        study_result(graph, "erm", [100, 60, 100], **long),
        study_result(graph, "strurw-mixup", [10, 99, 98], variant="one long name", **long),
    ]
    stdout = written(results, tmp_path)
    assert max(map(len, stdout.splitlines())) <= 80
    assert re.search(r"name\)\n-+\n +majority class", stdout)


@pytest.mark.parametrize("name", ["tables.md", "appendix.md"])
def test_markdown_keeps_names_as_text(report, name):
    source = (report[0] / name).read_text(encoding="utf-8")
    page = MarkdownIt().enable(["table", "strikethrough"]).render(source)
    assert not re.search("<(img|em|code|a|s)[ >]", page)
    assert DATASET in html.unescape(page)
    assert f'<td style="text-align:left">hei ({SHOWN_VARIANT})</td>' in html.unescape(page)


def test_the_latex_compiles_alone_and_inside_a_paper(report, program, tmp_path):
    for name in ("tables.tex", "appendix.tex"):
        shutil.copy(report[0] / name, tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\input{tables}\input{appendix}\typeout{The paper goes on}\end{document}"
    )
    for name in ("tables", "paper"):
        command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", name]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout[-2000:]
        assert (tmp_path / f"{name}.pdf").exists()
    assert "The paper goes on" in done.stdout
    assert re.search(r"\\textbf\{[^&]*uparrow", (tmp_path / "tables.tex").read_text())


def opened(chromium, page, scratch):
    """The page as Chromium holds it, its console, and the addresses that it asked for."""
    log = scratch / "net.json"
    command = [
        chromium,
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND",  # whatever is asked for, nothing is contacted
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={scratch / 'profile'}",
        *(f"--log-net-log={log}", "--enable-logging=stderr", "--dump-dom", page.as_uri()),
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    events = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
    # The browser's own requests have no initiator, and a local file's is "null".
    asked = [params["url"] for params in events if params.get("initiator") == "null"]
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line], asked


def test_the_page_opens_by_itself(report, program, tmp_path):
    page = shutil.copy(report[0] / "index.html", tmp_path / "index.html")
    dom, console, asked = opened(program("chromium"), page, tmp_path)
    assert (console, asked) == ([], [])
    headings = re.findall(r"<h2[^>]*>(.*?)</h2>", dom)
    assert headings[:3] == ["Across graphs", "Verdicts", "Test scores"]
    assert headings[-3:-1] == ["Figures", "Fairness"]
    assert DATASET in html.unescape(dom)
    assert SHOWN_VARIANT in html.unescape(dom)
    assert '<span class="flag">--seeds</span>' in dom
    images = len(list(report[0].glob("figures/*.png")))
    assert dom.count('src="data:image/png;base64,') == images
    assert page.read_text(encoding="utf-8").count("<img") == images


def test_the_browser_would_tell(program, tmp_path):
    page = tmp_path / "noisy.html"
    page.write_text('<img src="http://localhost/a.png"><script>missing()</script>')
    _, console, asked = opened(program("chromium"), page, tmp_path)
    assert console
    assert set(asked) == {"http://localhost/a.png"}


def test_a_new_report_leaves_nothing_stale_and_keeps_what_is_not_its_own(report, graph, tmp_path):
    out = shutil.copytree(report[0], tmp_path / "report")
    (out / "figures" / "mine.png").touch()
    written([study_result(graph, trials=[trial(0, 70.0)])], out)
    assert not (out / "sweeps.csv").exists()
    assert sorted(path.name for path in (out / "figures").iterdir()) == [
        "homophily__small.pdf",
        "homophily__small.png",
        "mine.png",
    ]
    assert not rows(out / "comparisons.csv")


def test_nested_studies_beside_shared_ones(graph, tmp_path):
    results = [study_result(graph, "vrex", trials=[trial(0, 70.0)])]
    for split, trials in enumerate(
        [[trial(0, 70.0)], [trial(0, 60.0)], [trial(0, None, "failed")]]
    ):
        finals, key = [final_run(80 + split, split)], {"protocol": "nested", "tuning_split": split}
        results.append(study_result(graph, trials=trials, finals=finals, **key))
    assert "No trial on split 2 has one: 1 failed." in written(results, tmp_path)
    full = [row for row in rows(tmp_path / "results.csv") if row["group"] == "full"]
    assert [(row["protocol"], row["mean"], row["n"]) for row in full] == [
        ("shared", "74.0", "5"),
        ("nested", "80.5", "2"),
    ]
    assert "Chosen on split 2" in (tmp_path / "appendix.md").read_text(encoding="utf-8")


def test_a_notebook_gets_names_as_text_in_its_tables_and_frames(graph, tmp_path, capsys):
    results = Results(write_report([study_result(graph, name=DATASET, variant="007")], tmp_path))
    assert capsys.readouterr().out == "", "so a closed stdout can lose no file"
    assert "<img" not in results._repr_html_()
    assert DATASET in html.unescape(results._repr_html_())
    assert set(zip(results.scores.dataset, results.scores.variant, strict=True)) == {
        (DATASET, "007")
    }
