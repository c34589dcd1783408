import pytest

from hgss_tune.errors import InputError
from tests.ingest.samples import NODES, PETS, PLAIN, assert_is_the_graph, csv, rows

NODE_FILES = {
    "r": '"id" "label" "x"\n' + "".join(f'"{n}" {n} "{c}" {x}\n' for n, c, x in NODES.values),
    "space after a quote": "id,label,x\n"
    + "".join(f'{n}, "{c}" ,{x}\n' for n, c, x in NODES.values),
    "commas in the header": csv(NODES, sep=";").replace(";x", ";x (a, b, c, d)"),
    "a title that has id": "Sorted by, id\n" + csv(NODES),
    "a comment as header": "# id label x\n" + rows(NODES.values, " "),
    "the header twice": "# id,label,x\n" + csv(NODES),
    "a comment at the end": csv(NODES) + "# 30 rows\n",
}


@pytest.mark.parametrize("form", NODE_FILES)
def test_node_tables(read, form):
    assert_is_the_graph(read(NODE_FILES[form]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\nNA,", "\n\n7,", "row 6, column 'user id': '7' is a duplicate id, first used in row 3"),
        ("José,", ",", "row 4, column 'user id': '' is blank"),
        (",45,", ",inf,", "row 4, column 'age': 'inf' is not a plain finite number"),
        (",45,1200.75", ",45", "row 4: .* has 5 cells"),
        (",45,", ",1e999,", "row 4, column 'age': '1e999'"),
        (",45,", ",forty,", "row 4, column 'age': 'forty'"),
        (",45,", ',"1,045",', "row 4, column 'age': '1,045' may hold a decimal mark"),
        ("1200.75", '"1,200.75"', "row 4, column 'score': '1,200.75'"),
        ("1200.75", "1200,75", "row 4: .* has 7 cells"),
        ("Zürich", '"Zürich', "row 2: a quotation mark"),
        (",val", ",train/val", "row 4, column 'part': 'train/val' is not train"),
        (",val", ",test", "no labelled node is in the validation part"),
        ("label,", "class,", "no columns named 'label'. Its columns are 'user id', 'class'"),
        ("age,", "label,", "2 columns named 'label'"),
        ("eve,", PETS.partition("\n")[0] + "\neve,", "row 6.* repeats the header"),
        ("Oslo,\n", "Oslo,\nTotal,,170,1205,,\n", "row 7.*'Total' looks like a row of sums"),
        ("Oslo,\n", "Oslo,\nTotal,4,170,1205,,\n", "row 7.*'Total' looks like a row of sums"),
        (PETS.partition("\n")[2], "", "no nodes"),
        (PETS, "\n", "is empty"),
    ],
)
def test_bad_node_tables(read_pets, old, new, message):
    with pytest.raises(InputError, match=f"nodes.csv.*{message}"):
        read_pets(PETS.replace(old, new))


def test_a_negative_place_is_refused(read_plain):
    with pytest.raises(InputError, match=r"no column -1. Places count from 1 to 3"):
        read_plain(PLAIN.set_axis([*"123"], axis=1), id="2", label="-1")


@pytest.mark.parametrize("name", ["Mean", "average:", "Durchschnitt"])
def test_a_summary_row_is_refused(read, name):
    with pytest.raises(InputError, match=f"row 32.*'{name}' looks like a row of sums or means"):
        read(f"{csv(NODES)}{name},,1.3\n")


def test_a_node_that_is_only_called_like_a_summary_stays(read, capsys):
    assert read(f"{csv(NODES)}guest,,0.75\n").node_ids[-1] == "guest"
    assert "'guest' has no edge" in capsys.readouterr().err
    words = "id,label,x\ncat,a,1\ndog,b,2\nfox,a,4\nelk,b,9\n"
    assert read(f"{words}mean,,6\n", "cat,dog\n").node_ids[-1] == "mean"
    with pytest.raises(InputError, match="'mean' looks like a row of sums"):
        read(f"{words}mean,,4.0\n", "cat,dog\n")


def test_ids_with_nul_characters_are_refused_without_a_header(read):
    nodes, edges = (text.encode("utf-16-be").decode() for text in ("1,a\n2,b\n", "1,2\n"))
    with pytest.raises(InputError, match=r"row 1.*NUL.*UTF-8"):
        read(nodes, edges, id="1", label="2")
