import csv
import gzip
import io
import os
import zipfile

import numpy as np
import pandas as pd
import pytest

from shoal.tables.text import sheet

FUZZ = int(os.environ.get("SHOAL_FUZZ", "40"))
CLEAN = """day,size,ok,café
2024-01-30,1500.5,yes,007
2024-01-31,-2.25,no,NA
2024-02-01,,yes,"a, b"
2024-02-13,4,no,NA
"""
EXPECTED = {
    "day": [19752, 19753, 19754, 19766],
    "size": [1500.5, -2.25, np.nan, 4],
    "ok": [1, 0, 1, 0],
    "café": ["007", "NA", "a, b", "NA"],
}
SEMICOLONS = CLEAN.replace(",", ";").replace("a; b", "a, b")


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def typed():
    return (
        pd.DataFrame(EXPECTED)
        .astype({"ok": bool})
        .assign(day=pd.to_datetime(EXPECTED["day"], unit="D"))
    )


def dated(form):
    text = CLEAN
    for day in typed()["day"]:
        text = text.replace(f"{day:%Y-%m-%d}", f"{day:{form}}")
    return text


FORMS = {
    "clean": CLEAN,
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("a\t b", "a, b").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": SEMICOLONS.replace(".", ",").replace("1500", "1.500"),
    "quoted thousands": CLEAN.replace("1500.5", '"1,500.5"'),
    "title": "Sales, north\n\n" + CLEAN,
    "padded title": "Sales,,,\nExported,2024-03-01,,\n,,,\n" + CLEAN + ",,,\n",
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "totals": CLEAN + "Total,1502.25,,\n",
    "margins": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , ").replace("a ,  b", "a, b"),
    "yes and no": CLEAN.replace("yes", "TRUE", 1).replace("yes", "Y").replace("no", "No", 1),
    "missing": CLEAN.replace(",,", ",N/A,"),
    "row labels": typed().to_csv(),
    "xlsx": written(lambda file: typed().to_excel(file, index=False, startrow=2, startcol=1)),
    "parquet": written(typed().set_axis([5, 3, 8, 1]).to_parquet),
    "arff": "% note\n@RELATION r\n@attribute day string\n@attribute size real\n"
    "@attribute ok {yes,no}\n@attribute café string\n@data\n"
    + CLEAN.split("\n", 1)[1].replace(",,", ",?,"),
} | {form: dated(form) for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y")}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(read, form):
    np.testing.assert_equal(read(FORMS[form]), EXPECTED)


BITS = np.array([[0, 1, 1], [1, 1, 0], [0, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize(
    ("content", "hints"),
    [
        ("011\n110\n001\n010\n", {}),
        ("Votes\n011\n110\n001\n010", {}),
        ("  0   1  1\n  1   1  0 \n  0   0  1\n  0   1  0\n", {}),
        ("# votes\n0 1 1\n1 1 0\n0 0 1\n0 1 0\n", {}),
        ("n,y,y\ny,y,n\nn,n,y\nn,y,n\n", {}),
        ("0\t1\t0\t0\n1\t1\t0\t1\n1\t0\t1\t0\n", {"transpose": True}),
        ("1,0,1,0,0\n2,1,1,0,1\n3,1,0,1,0\n", {"transpose": True, "header": True}),
        (written(lambda file: np.save(file, BITS)), {}),
        (
            written(lambda file: np.savez_compressed(file, a=BITS.T > 0, b=1)),
            {"sheet": "a", "transpose": True},
        ),
    ],
    ids=lambda _: "",
)
def test_matrices_without_a_header(read, content, hints):
    assert read(content, **hints) == dict(zip("123", BITS.T.tolist(), strict=True))


@pytest.mark.parametrize(
    ("content", "message", "hints", "expected"),
    [
        ('a,b\n"1,234",1\n"2,345",2\n', "decimals or thousands", {"decimal": ","}, [1.234, 2.345]),
        ("a,b\n01/02/1970,1\n01/03/1970,2\n", "two ways", {"day_first": False}, [1, 2]),
        ("a,b\nЃ,1\n".encode("cp1251"), "--encoding", {"encoding": "cp1251"}, ["Ѓ"]),
        ("a;b\n1.500;1\n2.250;2\n", "or thousands", {"decimal": ","}, [1500, 2250]),
        ("a;b\n2,500;1\n500;2\n", "--decimal", {"decimal": "."}, [2500, 500]),
        ("a\tb\n2.500\t1\n500\t2\n", "--decimal", {"decimal": ","}, [2500, 500]),
        ("a,b\n13/01/70,1\n14/01/70,2\n", "two ways", {"day_first": True}, [12, 13]),
        ("a,1990,1991\n5,2,3\n6,4,5\n", "--header", {"header": True}, [5, 6]),
    ],
    ids=lambda _: "",
)
def test_a_doubt_is_named_and_can_be_settled(read, content, message, hints, expected):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **hints)["a"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2.25", "two"), "'size' holds 'two' in row 3"),
        ("Title\n\n" + CLEAN.replace("-2.25", "1_0"), "'1_0' in row 5"),
        (CLEAN.replace("01-31", "02-31"), "row 3, which is not a date"),
        (CLEAN.replace("no,NA", "no,NA,more", 1), "row 3 has 5 cells"),
        (CLEAN.replace("no,NA", "no", 1), "row 3 has 3 cells"),
        (dated("%d/%m/%y"), "--day-first"),
        ("a,b\n" + "".join(f"{k} kg,1\n" for k in range(20)) + "7,1", "'7' in row 22, but other"),
        ("0110\n011\n1100\n", "row 2 has 3 cells"),
        ("", "empty"),
        (FORMS["gzip"][:30], "not a valid gzip"),
        (FORMS["xlsx"][:900], "not a valid xlsx"),
    ],
    ids=lambda _: "",
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a\n10\n11\n", {"a": [10, 11]}),
        ("a\n5\n100\n", {"a": [5, 100]}),
        ('a\n1\n""\n\n3\n', {"a": [1, np.nan, np.nan, 3]}),
        ("a\ndark red\npale blue\n", {"a": ["dark red", "pale blue"]}),
        ("a\n1970-01-01 12:00\n1970-01-02 06:00\n", {"a": [0.5, 1.25]}),
        (",2,5\n,4,5\n", {"1": [np.nan] * 2, "2": [2, 4], "3": [5, 5]}),
        ("x,y\nred,y\nblue,n\n", {"x": ["red", "blue"], "y": [1, 0]}),
        ("0,1,2\n1,1,0\n0,1,1\n", {"0": [1, 0], "1": [1, 1], "2": [0, 1]}),
    ],
    ids=lambda _: "",
)
def test_small_files(read, content, expected):
    np.testing.assert_equal(read(content), expected)


def test_limits(read, monkeypatch):
    def bomb(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("sheet.xml", bytes(10**6))

    with pytest.raises(ValueError, match="100,000 columns"):
        read("1," * 200_000)
    monkeypatch.setattr(sheet, "MOST_BYTES", 10**5)
    for content in (gzip.compress(bytes(10**6)), written(bomb)):
        with pytest.raises(ValueError, match="100,000 bytes"):
            read(content)
    monkeypatch.setattr(sheet, "MOST_ROWS", 10)
    with pytest.raises(ValueError, match="10 rows"):
        read("1\n" * 20)


@pytest.mark.parametrize("seed", range(60))
def test_random_tables_come_back(read, seed):
    rng = np.random.default_rng(seed)
    n, separator = rng.integers(4, 40), rng.choice(list(",;\t|"))
    words = ["plain", "two words", 'a "quote"', "x;y", "p,q", "=1+1", "it's", "größe"]
    table = {
        f"n{k}": (rng.normal(size=n) * 10.0 ** rng.integers(4)).round(2).tolist()
        for k in range(rng.integers(1, 4))
    }
    table |= {
        f"w{k}": rng.choice(words, n).tolist() for k in range(rng.integers(len(table) == 1, 3))
    }
    text, mark = io.StringIO(), "," if separator == ";" else "."
    rows = [
        [str(cell).replace(".", mark) for cell in row] for row in zip(*table.values(), strict=True)
    ]
    csv.writer(text, delimiter=separator).writerows(
        [["A title"], []] * rng.integers(2) + [table, *rows]
    )
    assert read(text.getvalue().encode(rng.choice(["utf-8", "utf-16"]))) == table


@pytest.mark.parametrize(
    "form", ["clean", "title", "decimal commas", "gzip", "xlsx", "parquet", "arff", "%d/%m/%Y"]
)
def test_damage_gives_a_table_or_a_clear_error(read, form):
    whole = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(FUZZ):
        data = bytearray(whole)
        for place in rng.integers(len(data), size=rng.integers(1, 4)):
            data[place : place + rng.integers(20) * rng.integers(2)] = rng.choice(
                list(b',;"\n\r 019.-e/\x00\xff'), rng.integers(3)
            ).tolist()
        try:
            outcomes.add(len({len(column) for column in read(bytes(data)).values()}))
        except ValueError:
            outcomes.add(1)
    assert outcomes == {1}
