"""Respells SQL for PostgreSQL. Strings and quoted names pass unchanged, whatever they hold."""

import re

_WORDS = {"AS DOUBLE)": "AS FLOAT8)", "INSTR(": "STRPOS(", "TYPEOF(": "PG_TYPEOF("}
_TOKEN = re.compile(
    r"""(?P<negation>NOT )?GLOB '(?P<glob>[^']*)'|'[^']*'|"[^"]*"|"""
    r"(?P<float>\b\d+(?:\.\d+)?e[-+]?\d+)|" + "|".join(map(re.escape, _WORDS))
)


def for_postgresql(sql: str) -> str:
    return _TOKEN.sub(_respelt, sql)


def _respelt(token: re.Match[str]) -> str:
    if token["float"]:  # A bare one would be a decimal of any length, with slow arithmetic.
        return f"FLOAT8 '{token[0]}'"
    if token["glob"] is None:
        return _WORDS.get(token[0], token[0])
    signs = {"*": ".*", "?": ".", ".": "[.]", "+": "[+]"}
    pattern = re.sub(r"\[.*?\]|.", lambda part: signs.get(part[0], part[0]), token["glob"])
    return f"{'!' * bool(token['negation'])}~ '^{pattern}$'"
