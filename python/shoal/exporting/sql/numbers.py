"""Reads numbers and durations from text, with the functions that SQLite and DuckDB share.

Each result is NULL for text that it cannot read. A cast of such text would stop DuckDB's whole
query and give a wrong number in SQLite, so the text's form is tested first.
"""

from shoal.exporting.sql.shared import SharedValues
from shoal.exporting.sql.text import DIGITS, case, holds_text, like_any, number, string
from shoal.tables.meaning import Meaning

_IGNORED = " \u00a0\u202f'\u2019)"  # They part the thousands, or close a negative amount.


def whole_number(text: str) -> str:
    is_whole = f"{text} <> '' AND LTRIM({text}, {DIGITS}) = ''"
    return case([(is_whole, f"CAST({text} AS DOUBLE)")], "NULL")


def is_plain_number(text: str) -> str:
    """Whether it is digits, with any sign, point and exponent. The text must be in lower case."""
    body = f"LTRIM({text}, '+-')"
    rest = f"LTRIM({body}, '.0123456789')"
    has_exponent = like_any(rest, "e[0-9]*", "e+[0-9]*", "e-[0-9]*")
    return (
        f"({like_any(body, '[0-9]*', '.[0-9]*')} AND LENGTH({text}) - LENGTH({body}) < 2"
        f" AND NOT {like_any(text, '*.*.*')}"
        f" AND ({rest} = '' OR {has_exponent} AND LTRIM(SUBSTR({rest}, 3), {DIGITS}) = ''))"
    )


def marked_number(raw: str, text: str, meaning: Meaning, decimal: str, shared: SharedValues) -> str:
    """From such as $1,200.50, (3,5) or 12%, or from a value that the database holds as a number."""
    unit, group = (meaning.unit or "").lower(), "," if decimal == "." else "."
    bare = f"REPLACE({text}, {string(unit)}, '')" if unit else text
    for old, new in [*((mark, "") for mark in _IGNORED), ("(", "-"), ("\u2212", "-")]:
        bare = f"REPLACE({bare}, {string(old)}, {string(new)})"
    bare = shared.share(bare)
    plain = f"REPLACE(REPLACE({bare}, '{group}', ''), ',', '.')"
    # Three digits follow each mark between thousands.
    ends = ["", "?", "??", "?[.,]*", "??[.,]*", "[0-9][0-9][0-9][0-9]*"]
    misplaced = [f"*{group}{end}" for end in ends] + [f"*{decimal}*{group}*", f"0{group}*"]
    value = case(
        [
            (f"NOT {holds_text(raw)}", f"CAST({raw} AS DOUBLE)"),
            (like_any(bare, *misplaced), "NULL"),
            (is_plain_number(plain), f"CAST({plain} AS DOUBLE)"),
        ],
        "NULL",
    )
    value = shared.share(value)
    with_unit = f"{value} / 100" if unit == "%" else value
    branches = [(f"INSTR({text}, {string(unit)}) > 0", with_unit)] if unit else []
    limit = number(min(meaning.most_bare, 1.79e308))
    return case([*branches, (f"ABS({value}) <= {limit}", value)], "NULL")


def duration(text: str, meaning: Meaning, shared: SharedValues) -> str:
    """In days, from such as 2 days 03:30:00, as intervals and times are written, or from days."""
    has_days = f"INSTR({text}, 'day') > 0"
    days = shared.share(
        case([(has_days, f"TRIM(SUBSTR({text}, 1, INSTR({text}, 'day') - 1))")], "'0'")
    )
    rest = shared.share(
        case([(has_days, f"LTRIM(SUBSTR({text}, INSTR({text}, 'day')), 'days, +')")], text)
    )
    colon = f"INSTR({rest} || ':', ':')"
    hours = whole_number(f"LTRIM(SUBSTR({rest}, 1, {colon} - 1), '-')")
    minutes, seconds = (
        whole_number(f"SUBSTR({rest}, {colon} + 1, 2)"),
        f"'0' || SUBSTR({rest}, {colon} + 4)",
    )
    seconds = case([(is_plain_number(f"({seconds})"), f"CAST({seconds} AS DOUBLE)")], "NULL")
    sign = case([(like_any(rest, "-*"), "-1")], "1")
    time = case(
        [(f"{rest} = ''", "0")], f"{sign} * (3600 * {hours} + 60 * {minutes} + {seconds}) / 86400"
    )
    bare = f"CAST({text} AS DOUBLE)"
    return case(
        [
            (
                is_plain_number(text),
                case([(f"ABS({bare}) <= {number(meaning.most_bare)}", bare)], "NULL"),
            ),
            (f"{text} <> '' AND {is_plain_number(days)}", f"CAST({days} AS DOUBLE) + {time}"),
        ],
        "NULL",
    )
