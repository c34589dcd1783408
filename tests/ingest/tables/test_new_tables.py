import pandas as pd

from hgss_tune.api import search
from tests.commands import call
from tests.ingest.samples import ARCS, EDGES, IDS, NODES, csv, rows


def test_a_model_reads_new_gaps_dates_and_ends_as_its_import_did(cache, tmp_path):
    nodes = NODES.assign(
        x=NODES.x.mask(IDS == 3), day=[f"2024-01-{n:02}" for n in IDS], zip=IDS % 2
    )
    paths = {"nodes": tmp_path / "n.csv", "edges": tmp_path / "e.csv"}
    paths["nodes"].write_text(csv(nodes))
    paths["edges"].write_text("b,a\n" + rows(ARCS[:, ::-1]))
    flags = "--id id --label label --source a --target b --directed --categorical zip"
    call(
        "data", "import", "g", "--nodes", paths["nodes"], "--edges", paths["edges"], *flags.split()
    )
    model = search(
        "g", method="erm@dirgnn", trials=1, epochs=3, seeds=1, out=tmp_path / "run"
    ).model()
    paths["nodes"].write_text(
        csv(nodes.assign(day=[f"{n} Jan 2024" for n in IDS]), sep=";", decimal=",")
    )
    pd.testing.assert_frame_equal(model.predict(**paths), model.predict(), atol=1e-6)


def test_a_model_settles_a_few_ambiguous_rows_as_its_import_did(cache, tmp_path, capsys):
    days = [f"{n}/02/2023" if n < 29 else "01/03/2023" for n in IDS]
    nodes = NODES.assign(x=[f"{n}.000" if n < 20 else "900" for n in IDS], day=days, on=IDS > 3)
    paths = {"nodes": tmp_path / "n.csv", "edges": tmp_path / "e.csv"}

    def write(nodes, edges="1,2\n"):
        paths["nodes"].write_text(csv(nodes))
        paths["edges"].write_text(edges)

    write(nodes, csv(EDGES))
    flags = "--id", "id", "--label", "label", "--decimal", ","
    call("data", "import", "g", "--nodes", paths["nodes"], "--edges", paths["edges"], *flags)
    model = search("g", method="erm@mlp", trials=1, epochs=3, seeds=1, out=tmp_path / "run").model()
    write(nodes[:9].assign(on=nodes.on.astype(str).str.lower()))
    pd.testing.assert_frame_equal(model.predict(**paths), model.predict()[:9], atol=1e-6)
    assert "lies far" not in capsys.readouterr().err
    write(nodes[:9].assign(x=10**7))
    model.predict(**paths)
    assert "'x' lies far from training's mean" in capsys.readouterr().err
