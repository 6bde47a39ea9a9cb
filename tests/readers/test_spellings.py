"""The cells of one column, as people write them."""

import numpy as np
import pandas as pd
import pytest

from shoal.tables.meaning import Meaning
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Sheet, text_column


def column(cells):
    return "a\tb\n" + "".join(f"{cell}\t{number}\n" for number, cell in enumerate(cells))


def cells_of(cells, trained=None):
    sheet = Sheet(["t"], [text_column(cells)], np.arange(len(cells)), has_header=True)
    return Cells(sheet, 0, trained)


def days(*moments):
    return ((pd.DatetimeIndex(moments) - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,200.50", "(316.30)"],
        ["$1,200.50", "-$316.30"],
        ["$ 1,200.50", "$(316.30)"],
        ["£1200.5", "(£316.30)"],
        ["1.200,50 €", "-316,30 €"],
        ["R$ 1.200,50", "R$ -316,30"],
        ["1 200,5", "\u2212316,3"],
        ["1\u202f200,5", "-316,3"],
        ["1'200.50", "-316.30"],
        ["120050%", "-31630.0 %"],
    ],
    ids=str,
)
def test_amounts(read, cells):
    assert read(column(cells))["a"] == pytest.approx([1200.5, -316.3])


@pytest.mark.parametrize(
    ("form", "unit"),
    [
        ("{} miles", "miles"),
        ("{}kg", "kg"),
        ("{} m2", "m2"),
        ("EUR {}.00", "EUR"),
        ("Rs {}", "Rs"),
        ("{} 公里", "公里"),
    ],
)
def test_a_unit_is_read_and_recorded(form, unit):
    cells = cells_of([form.format(k) for k in range(21, 60)])
    assert (cells.kind(), cells.numbers().tolist()) == ("number", [*range(21, 60)])
    assert cells.meaning.unit == unit


@pytest.mark.parametrize(
    ("cells", "odd"),
    [(["$5", "€6", "$7"], "€6"), (["5%", "0", "0.06", "7%"], "0.06"), (["1k", "2k", "900"], "900")],
)
def test_units_may_not_mix(cells, odd):
    with pytest.raises(ValueError, match=f"holds '{odd}' in row ., but other rows have the unit"):
        cells_of(cells).numbers()


def test_a_later_file_must_keep_to_the_unit():
    (percent := cells_of(["5%", "30%"])).numbers()
    assert cells_of(["0.12"], percent.meaning).numbers() == [0.12]
    assert cells_of(["1200%"], percent.meaning).numbers() == [12]
    assert cells_of(["$5"], Meaning()).numbers() == [5]
    for cell, trained in [
        ("12", percent.meaning),
        ("12%", Meaning()),
        ("5 lb", Meaning(unit="kg")),
    ]:
        with pytest.raises(ValueError, match=f"'{cell}' in row 0.*training"):
            cells_of([cell], trained).numbers()


@pytest.mark.parametrize("word", ["unknown", "-", "n.a."])
def test_a_common_word_among_many_numbers_is_named(read, word):
    content = column([word] * 150 + [*range(50)])
    with pytest.raises(ValueError, match=f"holds '{word}'.*--missing"):
        read(content, header=True)
    assert np.isnan(read(content, meaning=Meaning(missing=[word]))["a"]).sum() == 150


@pytest.mark.parametrize(
    ("cells", "ignores_case", "n_levels"),
    [
        (["AABB", "aabb"] * 5, None, 2),
        (["AA"] * 9 + ["Aa"], None, 2),
        (["AABB", "AaBb"] * 5 + ["aabb"], None, 3),
        (["Paris"] * 9 + ["PARIS"], None, 1),
        (["Paris"] * 9 + ["PARIS"], False, 2),
        (["Paris", "PARIS"] * 5, True, 1),
    ],
)
def test_letter_case(read, cells, ignores_case, n_levels):
    assert (
        len(set(read(column(cells), meaning=Meaning(ignores_case=ignores_case))["a"])) == n_levels
    )
    assert ("-case" in read.said) == (ignores_case is None)


def test_a_later_file_finds_its_levels():
    later = ["PARIS", "7.0", "?", "NA", "Rome"]
    found = cells_of(later, Meaning()).texts(["Paris", "7", "?"])
    assert found.tolist() == ["Paris", "7", "?", None, "Rome"]
    assert cells_of(["aabb"], Meaning()).texts(["AABB", "AaBb"]).tolist() == ["aabb"]


@pytest.mark.parametrize(
    "cells",
    [
        ["36 months", "60 months"] * 9,
        [f"{k} {street} Road" for k in range(9) for street in ("Mill", "Hill", "Kiln", "Park")],
        [f"Q{k}" for k in range(30)],
        [f"{k}-{k + 4}" for k in range(0, 90, 5)],
        [*"fntfnt"],
        [*"FNFN"],
        [*"tyty"],
        ["May 5", "Marble 12", "Dec 10"],
    ],
    ids=lambda cells: cells[0],
)
def test_categories_stay_as_they_are(read, cells):
    assert read(column(cells))["a"] == cells


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-03 02:00:00 UTC+02:00",
        "2024-01-03 02:00 GMT+2",
        "2024-01-03T05:30:00 GMT+0530",
        "2024-01-02 19:00:00 UTC-05:00",
        "2024-01-02 19:00:00 UTC\u221205",
        "2024-01-03 02:00:00+02:00",
        "2024-01-03 00:00:00 UTC",
        "Wed, 03 Jan 2024 02:00:00 +0200",
        "3 Jan 2024 2:00 AM GMT+2",
        "January 3rd, 2024",
        "03JAN2024",
        "3/Jan/2024",
        "2024-Jan-03",
        "3-Jan-24",
        "Jan 3, 24",
    ],
)
def test_one_moment(read, cell):
    in_utc = Meaning(zone="UTC")
    assert read(column([cell, "2024-01-01"]), meaning=in_utc)["a"] == days(
        "2024-01-03", "2024-01-01"
    )
    assert ("1969 to 2068" in read.said) == (cell.endswith("24") and "2024" not in cell)


@pytest.mark.parametrize(
    "cell",
    [
        "Apr-24",
        "April 2024",
        "2024-04",
        "2024Q2",
        "2024-Q2",
        "Q2 2024",
        "04/2024",
        "4-2024",
        "04.2024",
        "2024M04",
    ],
)
def test_a_month_or_a_quarter_is_its_first_day(read, cell):
    assert read(column([cell] * 2))["a"] == days("2024-04-01") * 2


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 parses dates only up to 2262")
def test_the_last_day_of_the_calendar(read):
    expected = np.array(["2024-01-31", "9999-12-31"], "datetime64[D]").astype(float).tolist()
    assert read(column(["2024-01-31", "9999-12-31"]))["a"] == expected
    assert read(column(["31/01/2024", "31/12/9999"]))["a"] == expected


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("2024-01-03 02:00 CST", "must be an offset"),
        ("3 Jan 2024 2:00 PM CEST", "must be an offset"),
        ("3. März 2024", "in numbers or in English"),
        ("3 de enero de 2024", "in numbers or in English"),
    ],
)
def test_dates_that_cannot_be_read(read, cell, message):
    with pytest.raises(ValueError, match=message):
        read(column([cell] * 3))


def times(cells, are_dates=None):
    return cells_of(cells).times(are_dates)


@pytest.mark.parametrize(
    ("form", "step"), [("%Y%m", "MS"), ("%Y%m%d", "D"), ("%Y%m%d%H", "h"), ("%Y%m%d%H%M", "min")]
)
def test_times_as_whole_numbers(form, step):
    dates = pd.date_range("2015-12-01", periods=70, freq=step)
    assert times(dates.strftime(form).tolist()).tolist() == dates.tolist()
    assert times(dates.strftime(form).tolist(), are_dates=False)[0] == int(f"{dates[0]:{form}}")


@pytest.mark.parametrize("start", [1, 1990, 200_001, 20_150_101, 1_900_000_000])
def test_a_count_is_no_date(start):
    assert times([str(start + k) for k in range(120)]).tolist() == [*range(start, start + 120)]


@pytest.mark.parametrize(
    ("cells", "part"),
    [
        (["20154", "20161"], "quarter"),
        (["201552", "201601"], "week"),
        (["2015365", "2016001"], "day"),
    ],
)
def test_other_parts_of_a_year_are_questioned(cells, part):
    with pytest.warns(UserWarning, match=f"a year and a {part}"):
        times(cells)


def test_dates_stay_on_their_own_clock(read):
    cells = ["2024-03-09 09:00-05:00", "2024-03-11 09:00-04:00"]
    assert read(column(cells))["a"] == days("2024-03-09 09:00", "2024-03-11 09:00")
    assert times(cells).hour.tolist() == [14, 13]


def test_any_other_spelling_can_be_named(read):
    said = {"meaning": Meaning(date_format="%y%m%d"), "kinds": [("a", "date")]}
    assert read(column(["240131", "991231"]), **said)["a"] == days("2024-01-31", "1999-12-31")
    assert read(column(["20240131"] * 2), kinds=[("a", "date")])["a"] == days("2024-01-31") * 2
