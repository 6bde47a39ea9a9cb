"""What `shoal anneal` does with an LP file."""

import re
import sys
from pathlib import Path

import numpy as np

from shoal import AnnealingSampler
from shoal._checks import Arguments
from shoal.cli.output import Exact, is_verbose, report, write_columns
from shoal.readers.delimited import decoded
from shoal.readers.formats import unpacked

# The first word, after any comments.
_SENSE = re.compile(r"(?:\s|\\[^\n]*\n)*+(min|max)(?:imi[sz]e|imum)?\b", re.I)
_ORDERED_SET = re.compile(r"^[^\\\n]*\bS[12] *::", re.I | re.M)


def solve_lp(file: str, output: Path | None, as_json: bool, settings: Arguments) -> None:
    """It ends the program with a status of 1 if nothing feasible was found."""
    from dimod import lp

    with unpacked(file) as data:
        text = decoded(data, None).replace("\r\n", "\n")
        if not (sense := _SENSE.match(text)):
            raise ValueError("it does not begin with Minimize or Maximize, as an LP file does")
        if _ORDERED_SET.search(text):  # dimod would drop it.
            raise ValueError("it has an SOS section. Write those sets as constraints.")
        try:  # dimod would also drop an objective whose keyword has the British spelling.
            cqm = lp.loads(sense[1] + text[sense.end() :])
        except (ValueError, RuntimeError) as error:
            raise ValueError(
                f"dimod cannot read it as an LP file: {error}. It needs a last line End, and takes "
                "no ranges, no lazy constraints, and no square brackets in names."
            ) from None
    samples = AnnealingSampler().sample_cqm(cqm, verbose=is_verbose(), **settings)
    best, names = samples.record[0], [str(name) for name in samples.variables]
    is_maximum = sense[1].lower() == "max"  # dimod has turned the objective's sign.
    values = dict(zip(names, best.sample.tolist(), strict=True))
    if output and best.is_feasible:
        write_columns(
            output, [("variable", np.array(names, object)), ("value", best.sample)], False
        )
    facts = {
        "format": "lp",
        "variables": len(names),
        "constraints": len(cqm.constraints),
        "feasible": bool(best.is_feasible),
        "objective": Exact(-best.energy if is_maximum else best.energy),
        "violated": [*map(str, samples.info["violated"])] or None,
    }
    if as_json:
        facts |= {"energy": best.energy, "state": values}
    elif not output:
        facts["not_zero"] = {name: value for name, value in values.items() if value}
    report(facts, as_json)
    if samples.info["interrupted"]:
        print("Interrupted. That is the best state so far.", file=sys.stderr)
        raise KeyboardInterrupt
    if not best.is_feasible:
        sys.exit(1)
