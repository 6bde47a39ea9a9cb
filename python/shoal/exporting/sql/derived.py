"""Makes the derived columns: the scores of words and of crosses, and the number in a text."""

from shoal.exporting.sql.shared import SharedValues
from shoal.exporting.sql.text import DIGITS, case, number, string
from shoal.tables import words
from shoal.tables.derived import MOST_DIGITS, Cross, WordScore

_MOST_NESTED = 12  # calls in one step. SQLite's parser has room for about thirty in all.


def word_score(text: str, score: WordScore, shared: SharedValues) -> list[str]:
    """One for each output. The text is prepared as `tables/words.py` says."""
    letters = sorted(set("".join(score.tokens)) - {"\n"} | {" "})
    # SQLite lowers only ASCII letters.
    changes = [
        (old, new)
        for new in letters
        for old in words.originals().get(new, "")
        if not (old.isascii() and old.isupper())
    ]
    changes += [(mark, f" {mark} ") for mark in words.MARKS]
    # No bracket is left by now. These three make one space of each run of them.
    changes += [(" ", "()"), (")(", ""), ("()", " ")]
    name, steps, source = f"{shared.prefix}t0", [], ""
    for first in range(0, len(changes), _MOST_NESTED):
        for old, new in changes[first : first + _MOST_NESTED]:
            text = f"REPLACE({text}, {string(old)}, {string(new)})"
        steps.append(f"t{first} AS (SELECT {text} AS {name}{source})")
        text, source = name, f" FROM t{first}"
    prepared = f"'\n ' || LTRIM(LOWER({text})) || ' '"
    text = shared.share(f"(WITH {', '.join(steps)} SELECT {prepared}{source})")
    token, *weights = shared.columns_of_table(1 + score.width)
    results = [f"COALESCE(SUM({weight}) / SQRT(COUNT(*)), 0)" for weight in weights]
    tokens = list(map(string, score.tokens))
    return shared.aggregate(results, tokens, score.weights, f"w WHERE INSTR({text}, {token}) > 0")


def cross_score(digits: list[str], cross: Cross, shared: SharedValues) -> list[str]:
    terms = [f"{number(stride)} * {own}" for stride, own in zip(cross.strides, digits, strict=True)]
    wanted = shared.share(" + ".join(terms))
    key, *weights = shared.columns_of_table(1 + cross.width)
    results = [f"COALESCE(SUM({weight}), 0)" for weight in weights]
    keys = list(map(number, cross.keys))
    return shared.aggregate(results, keys, cross.weights, f"w WHERE {key} = {wanted}")


def first_number(text: str, shared: SharedValues) -> str:
    zeros = text
    for digit in "123456789":
        zeros = f"REPLACE({zeros}, '{digit}', '0')"
    rest = shared.share(f"SUBSTR({text}, INSTR({zeros} || '0', '0'))")
    after = f"LTRIM({rest}, '0123456789,')"
    whole = f"REPLACE(SUBSTR({rest}, 1, LENGTH({rest}) - LENGTH({after})), ',', '')"
    tail = f"SUBSTR({after}, 2, {MOST_DIGITS[1]})"
    decimals = f"SUBSTR({tail}, 1, LENGTH({tail}) - LENGTH(LTRIM({tail}, {DIGITS})))"
    decimals = case([(f"SUBSTR({after}, 1, 1) = '.'", decimals)], "''")
    value = f"CAST({whole} || '.' || {decimals} || '0' AS DOUBLE)"
    return shared.seal(case([(f"LENGTH({whole}) BETWEEN 1 AND {MOST_DIGITS[0]}", value)], "NULL"))
