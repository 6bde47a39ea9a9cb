"""What may stand around and within a table, in a file."""

import csv
import io
import struct

import numpy as np
import pandas as pd
import pytest

from shoal.readers.formats import read_sheet
from shoal.tables.text.cells import Cells
from shoal.tables.text.sheet import Hints

RNG = np.random.default_rng(0)
H = pd.DataFrame({"size": RNG.uniform(1, 9, 200).round(3), "rooms": RNG.integers(1, 6, 200)})
H["price"] = (3 * H["size"] + H["rooms"] + RNG.normal(size=200)).round(3)
TOWNS = H.assign(town=np.resize(["Ayr", "Bath", "Cork"], 200))[["town", *H]]


def text(frame, **options):
    return frame.to_csv(
        **{"index": False, "float_format": "%.3f", "lineterminator": "\n"} | options
    )


def as_read(frame):
    return frame.to_dict("list")


def under(frame, *rows):
    return pd.concat([frame, pd.DataFrame(list(rows))], ignore_index=True)


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize("closing_row", [None, 51, 120])
def test_a_stray_quotation_mark_is_found(read, place, closing_row):
    frame = H.copy()
    frame.insert(place, "pipe", "plain")
    frame.loc[50, "pipe"] = '"12 inch'
    if closing_row:
        frame.loc[closing_row, "pipe"] = 'about 9"'
    with pytest.raises(ValueError, match="opens in row 52"):
        read(text(frame, quoting=csv.QUOTE_NONE))


def test_a_quotation_mark_in_a_large_file_is_found(read):
    with pytest.raises(ValueError, match="opens in row 3"):
        read('a,b\n1,x\n2,"y\n' + "3,z\n" * 50_000)


def test_inches_and_cells_of_several_lines_are_read(read):
    assert read('a,b\n1,12" pipe\n2,9" pipe\n')["b"] == ['12" pipe', '9" pipe']
    frame = H.assign(note="first line\nsecond, and last")
    assert read(text(frame)) == as_read(H.assign(note="first line second, and last"))


@pytest.mark.parametrize("digits", ["%.3f", None])
def test_a_column_of_lists_does_not_decide_the_decimal_mark(read, digits):
    frame = H.assign(doors=np.resize(["1,2", "2,3"], 200))
    assert read(text(frame, float_format=digits)) == as_read(frame)


def test_a_column_of_versions_does_not_either(read):
    frame = H.assign(version=np.resize(["1.2", "2.3"], 200))
    assert read(text(frame, sep=";", decimal=",", float_format=None)) == as_read(frame)
    lists = H.assign(doors=np.resize(["1,2", "2,3"], 200))
    for content in (text(frame, sep=";", decimal=","), text(lists, sep="\t")):
        with pytest.raises(ValueError, match="--decimal"):
            read(content)


SUMS, MEANS = H.sum().to_dict(), H.mean().to_dict()


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}], ids=["plain", "european"])
@pytest.mark.parametrize(
    ("frame", "rows"),
    [
        (TOWNS, [SUMS | {"town": "Sum"}]),
        (TOWNS, [MEANS | {"town": "平均"}]),
        (TOWNS, [SUMS | {"town": "Gesamt"}, MEANS | {"town": "Mittel"}]),
        (TOWNS, [{"price": SUMS["price"]}]),
        (H, [SUMS]),
        (H, [MEANS]),
        (H, [SUMS | {"rooms": "Somme"}]),
        (H[["price"]], [{"price": SUMS["price"]}]),
    ],
)
def test_summaries_are_told_by_their_numbers(read, frame, rows, dialect):
    decimal = dialect.get("decimal", ".")
    content = text(under(frame, *rows), **dialect)
    assert read(content, decimal=decimal) == as_read(frame)
    assert "from row 202 on are left out" in read.said


def test_data_is_not_taken_for_a_summary(read):
    for seed in range(300):
        rng = np.random.default_rng(seed)
        shape = rng.integers(4, 12), rng.integers(1, 4)
        frame = pd.DataFrame(rng.integers(rng.choice([2, 4, 12]), size=shape)).add_prefix("x")
        assert read(text(frame)) == as_read(frame), seed


@pytest.mark.parametrize("frame", [H, TOWNS], ids=["numbers", "text first"])
@pytest.mark.parametrize(
    "notes",
    ["Source: survey\n", "\nPrices in euros, 2024\n* estimated\n", ",,\nSource: survey,,\n"],
)
def test_notes_under_the_table(read, frame, notes):
    assert read(text(frame) + notes) == as_read(frame)
    assert "notes from row" in read.said


def test_a_last_row_with_missing_values_is_no_note(read):
    assert read(text(TOWNS) + "Derby,,,\n")["town"][-1] == "Derby"
    with pytest.raises(ValueError, match="row 202 has 3 cells"):
        read(text(TOWNS) + "Derby,1.5,2\n")


@pytest.mark.parametrize("separator", ["\t", ";", "|"])
@pytest.mark.parametrize("has_header", [True, False])
def test_commas_within_cells_are_no_separator(read, separator, has_header):
    frame = pd.DataFrame({"place": ["Austin, TX, US", "Reno, NV, US"] * 20, "n": range(40)})
    found = read(text(frame, sep=separator, header=has_header))
    assert [*found.values()] == [*as_read(frame).values()]


def test_the_header_settles_the_separator(read):
    assert read("tags,n\na;b,1\nc;d,2\nc;e,3\n") == {"tags": ["a;b", "c;d", "c;e"], "n": [1, 2, 3]}
    assert read('"a;b",1\n"c;d",2\n') == {"1": ["a;b", "c;d"], "2": [1, 2]}
    assert read("level\n1,5\n2,25\n") == {"level": [1.5, 2.25]}
    assert read("a b\n1,5 2,5\n3,5 4,5\n") == {"a": [1.5, 3.5], "b": [2.5, 4.5]}
    found = read("date;level\n1970-01-01;1 471,08\n1970-01-02;1 502,10\n")
    assert found == {"date": [0, 1], "level": [1471.08, 1502.1]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["€", "£", "€ or £", "½", "é", "™", "°", "\u2019s"])
def test_a_few_special_characters(read, word, encoding):
    assert read(f"a,b\n{word},1\nx,2\n".encode(encoding))["a"] == [word, "x"]


@pytest.mark.parametrize("word", ["✓", "→", "😀", "Ω", "中"])
def test_short_utf_8(read, word):
    assert (read(f"a,b\n{word},1\n")["a"], read.said) == ([word], "")


def test_another_code_page_is_not_misread_in_silence(read):
    content = "a,b\nШлюз,1\n".encode("cp1251")
    read(content)
    assert "--encoding" in read.said
    assert read(content, encoding="cp1251")["a"] == ["Шлюз"]


@pytest.mark.parametrize("frame", [H, TOWNS, TOWNS.assign(a="x y", b="z", c="w")])
@pytest.mark.parametrize("separator", [" ", "\t"])
def test_write_table_from_r(read, frame, separator):
    labelled = frame.set_axis([str(k + 1) for k in range(200)])
    options = {"quoting": csv.QUOTE_NONNUMERIC, "float_format": None}
    content = text(labelled, sep=separator, index=True, index_label=False, **options)
    assert read(content) == as_read(frame)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("size,rooms,price\nm2,,EUR", [*H]),
        ("House,House,Sale\nsize,rooms,price", [*H]),
        ("Ayr,Ayr,Bath\nmin,max,max", ["Ayr min", "Ayr max", "Bath max"]),
        ("size,size,price", ["size", "size.1", "price"]),
        ("a,a.1,a", ["a", "a.1", "a.2"]),
    ],
)
def test_unusual_headers(read, header, names):
    assert read(f"{header}\n{text(H, header=False)}") == as_read(H.set_axis(names, axis=1))
    assert read.said


def test_arff(read):
    content = """@relation r
@attribute code {f,n,t}
@ATTRIBUTE\t'whole number'\tINTEGER % said to be
@attribute day date "yyyy-MM-dd"
@attribute integer string
@data
f,2.5,1970-01-02,'50 % off' % a remark
n,3,?,5%
t,4,"1970-01-04",x
"""
    expected = {
        "code": [*"fnt"],
        "whole number": [2.5, 3, 4],
        "day": [1, np.nan, 3],
        "integer": ["50 % off", "5%", "x"],
    }
    np.testing.assert_equal(read(content), expected)


@pytest.mark.parametrize(
    ("code", "dtype"), [(0x09, "i1"), (0x0B, ">i2"), (0x0D, ">f4"), (0x0E, ">f8")]
)
def test_idx_of_any_type(read, code, dtype):
    content = struct.pack(">HBB2I", 0, code, 2, 2, 2) + np.array([1, -2, 3, 4], dtype).tobytes()
    assert read(content) == {"1": [1, 3], "2": [-2, 4]}


def test_one_column(read):
    assert read("price\n100000\n110000\n") == {"price": [100_000, 110_000]}
    assert len(read("price\n100000\n110000\n", wants_one_column=lambda: False)) == 6
    assert read("100000\n110000\n", wants_one_column=lambda: True) == {"1": [100_000, 110_000]}
    expected = {"a": [np.nan, 1, np.nan, np.nan, 4, 6]}
    np.testing.assert_equal(read("a\n\n1\n\n \n4\n6\n\n"), expected)
    workbook = io.BytesIO()
    pd.DataFrame(expected).to_excel(workbook, index=False)
    np.testing.assert_equal(read(workbook.getvalue()), expected)
    assert read("a\n\n1\n\n4\n\n6\n\n") == {"a": [1, 4, 6]}


def test_a_firm_named_total_is_data(read):
    assert read("firm,size\nBP,2\nEni,3\nShell,8\nTotal,4\n")["size"] == [2, 3, 8, 4]
    assert "--skip-footer 1" in read.said
    assert read("firm,size\nBP,2\nEni,3\nShell,8\nTotal,13\n", skip_footer=0)["size"][-1] == 13


def test_a_sparse_last_row_is_data(read):
    assert read(text(TOWNS) + "\nAyr,,,\n")["town"][-1] == "Ayr"
    assert read(text(TOWNS) + "\nDerby,3.5,,\n")["size"][-1] == 3.5


@pytest.mark.parametrize("form", ["to_csv", "to_parquet", "to_excel"])
@pytest.mark.parametrize(
    ("index", "is_data"),
    [
        (pd.date_range("2024-01-01", periods=200), True),
        (pd.Index(np.arange(1820, 2020)), True),
        (pd.Index(np.arange(200) / 4 + 0.1), True),
        (pd.Index(RNG.permutation(200)), False),
        (pd.Index([f"car {k}" for k in range(200)]), False),
    ],
)
def test_an_unnamed_index(read, form, index, is_data):
    getattr(H.set_axis(index), form)(file := io.BytesIO())
    assert ("Unnamed: 0" in read(file.getvalue())) == is_data
    assert ("Unnamed: 0" in read(file.getvalue(), row_labels=is_data)) != is_data


def test_the_layout_can_be_told(read):
    content = "1,2,3\n" + text(H).replace("\n", "\n0,0,0\n", 1) + "7,8,9\n\n"
    assert read(content, skip_rows=1, header=True, header_rows=2, skip_footer=1) == as_read(H)
    assert read("0110\n0101\n", separator=",", header=False) == {"1": ["0110", "0101"]}


def test_qualtrics(read):
    ids = ",".join(f'"{{""ImportId"":""QID{k}""}}"' for k in range(4))
    content = text(TOWNS).replace("\n", f"\nWhere?,How large?,Rooms,Price paid\n{ids}\n", 1)
    assert (read(content), read.said) == (as_read(TOWNS), "")


def test_long_identifiers_keep_their_digits(tmp_path):
    ids = [5853498713190525696, None, 5853498713190525824]
    pd.DataFrame({"id": pd.array(ids, "Int64")}).to_parquet(tmp_path / "f")
    found = Cells(read_sheet(str(tmp_path / "f"), Hints()), 0).texts()
    assert found.tolist() == [str(ids[0]), None, str(ids[2])]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    "note", ["Flat 2\n12 Main St\nLeeds\nUK", "Calm, fed.\nAte, slept.\nWell, gone."]
)
def test_cells_of_several_lines_do_not_choose_the_separator(read, separator, place, note):
    frame = H.copy()
    frame.insert(place, "note", note)
    found = read(text(frame, sep=separator), decimal=".")
    assert (list(found), found["price"]) == (list(frame), H["price"].tolist())


@pytest.mark.parametrize("row", [0, 5001, 5002])
def test_one_leading_zero_anywhere_makes_a_column_codes(read, row):
    codes = ["7", "8"] * 3000
    codes[row] = "007"
    assert read("code,x\n" + "".join(f"{code},1.5\n" for code in codes))["code"] == codes
