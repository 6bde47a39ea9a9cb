"""Respells SQL for PostgreSQL. Strings and quoted names pass unchanged, whatever they hold."""

import re

_WORDS = {"AS DOUBLE)": "AS FLOAT8)", "INSTR(": "STRPOS(", "TYPEOF(": "PG_TYPEOF("}
_TOKEN = re.compile(
    r"""(?P<negation>NOT )?GLOB '(?P<glob>[^']*)'|'[^']*'|"[^"]*"|"""
    r"(?P<float>\b\d+(?:\.\d+)?e[-+]?\d+)|" + "|".join(map(re.escape, _WORDS))
)


def for_postgresql(sql: str) -> str:
    """The expression is the only row that is ever read of a far longer query.

    The planner then expects it to cost next to nothing. It would otherwise spend seconds or minutes
    on compiling it, which is far more than that saves.
    """
    return (
        "(SELECT FLOAT8 '0' WHERE CURRENT_DATE IS NULL\n"
        f"UNION ALL SELECT {_TOKEN.sub(_respelt, sql)}\n"
        "UNION ALL SELECT GENERATE_SERIES(1, 1000000000) LIMIT 1)"
    )


def _respelt(token: re.Match[str]) -> str:
    if token["float"]:  # A bare one would be a decimal of any length, with slow arithmetic.
        return f"FLOAT8 '{token[0]}'"
    if token["glob"] is None:
        return _WORDS.get(token[0], token[0])
    signs = {"*": ".*", "?": ".", ".": "[.]", "+": "[+]"}
    pattern = re.sub(r"\[.*?\]|.", lambda part: signs.get(part[0], part[0]), token["glob"])
    return f"{'!' * bool(token['negation'])}~ '^{pattern}$'"
