import pandas as pd
import pytest

from hgss_tune.errors import InputError
from hgss_tune.ingest.tables.dates import read_times

SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%-d/%-m/%Y", "%-m/%-d/%y", "%d.%m.%y"),
    *("%d %B %Y", "%B %-d, %Y", "%d-%b-%Y", "%d-%b-%y", "%a, %d %b %Y %H:%M:%S GMT"),
    *(
        "%m/%d/%Y %I:%M %p",
        "%d/%m/%Y %H:%M",
        "%a %d/%m/%Y",
        "%H:%M %d/%m/%Y",
        "%d %m %Y",
        "%A, %B %d, %Y",
    ),
]


def times(*cells):
    column = pd.Series(cells, dtype="string[pyarrow]")

    def refuse(bad, problem):
        if bad.any():
            raise InputError(f"{column[bad].iloc[0]!r} {problem}")

    return read_times(column, refuse)


def dates(*cells):
    found = times(*cells)
    return [*map(found.text, found.values)]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("offsets", [[], range(2, 3000, 23)], ids=["two", "many"])
def test_dates_as_people_write_them(spelling, offsets):
    # The first two tell the day from the month, and from a year of two digits.
    days = pd.Timestamp("2016-01-31") + pd.to_timedelta([0, 1, *offsets], "D")
    assert dates(*days.strftime(spelling)) == [*days.strftime("%Y-%m-%d")]


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        (["2019", "2021"], ["2019", "2021"]),
        (["1700000000", "1.5"], ["1700000000", "1.5"]),
        (["202303", "202011"], ["202303", "202011"]),
        (["42005", "42006"], ["42005", "42006"]),
        (["20240331", "20231201"], ["20240331", "20231201"]),
        (["2024-03", "Jan 2023", "11/2022"], ["2024-03-01", "2023-01-01", "2022-11-01"]),
        (["10.2023", "1.2024"], ["2023-10-01", "2024-01-01"]),
        (["2023Q4", "Q1 2024"], ["2023-10-01", "2024-01-01"]),
        (["2024-01-01T00:30:00+02:00", "2024-01-01"], ["2023-12-31 22:30:00", "2024-01-01"]),
        (["01/01/2024", "02/02/2024"], ["2024-01-01", "2024-02-02"]),
        (["1650-05-01", "2024-02-29"], ["1650-05-01", "2024-02-29"]),
    ],
)
def test_other_times(cells, read):
    assert dates(*cells) == read


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024' is ambiguous: no row tells the day from"),
        (["2024-05-13", "03/04/2024"], "'03/04/2024' is ambiguous"),
        (["13/02/2024", "02/13/2024"], "'02/13/2024' has its day and its month in another order"),
        (["23/01/02", "24/03/28"], "may be the year"),
        (["21/03/01", "23/12/01"], "may be the year"),
        (["03 04 2023", "Mon 05/06/2023"], "'03 04 2023' is ambiguous"),
        (["on 14/03/2023", "on 03/04/2023"], "is not a date"),
        (["14 Mar 09:30", "2 Jul 11:00 +0200"], "is not a date"),
        (["140323", "030423"], "without separators"),
        (["032023", "112022"], "without separators"),
        (["2023.2", "2023.11"], "may hold a month"),
        (["31032024", "01042024"], "without separators"),
        (["2024-01-01", "2023-02-29"], "'2023-02-29' is not a date"),
        (["2024-01-01", "March 5"], "'March 5' is not a date"),
        (["2024-01-01", "today"], "'today' is not a date"),
        (["2024-01-01", "3/4"], "no year"),
        (["2024-01-01", ""], "is blank"),
    ],
)
def test_what_could_be_misread_is_refused(cells, named):
    with pytest.raises(InputError, match=named):
        times(*cells)
