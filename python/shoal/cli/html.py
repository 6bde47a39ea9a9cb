"""The parts of the commands' pages. A page has no script, and fetches nothing."""

import base64
import io
import warnings
from html import escape

import pandas as pd
from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure

from shoal._plots import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
  max-width: 76rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
p { max-width: 46rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.15rem 0.8rem; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
th, td + td { white-space: nowrap }
.rows td:last-child, .rows th:last-child { text-align: left; white-space: normal }
.wide { overflow-x: auto }
.panels { display: grid; gap: 1rem; align-items: center;
  grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)) }
img { max-width: 100% }
.panels img { width: 100% }
"""


def document(title: str, body: str) -> str:
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escaped(title)}</title>
<style>{_STYLE}</style>
<h1>{escaped(title)}</h1>
{body}
</html>
"""


def image(figure: Figure, description: str) -> str:
    """The figure as an inline SVG. The browser draws its text, so any letter can be shown."""
    svg = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    pyplot.close(figure)
    source = base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{escaped(description)}" src="data:image/svg+xml;base64,{source}">'


def html_table(table: pd.DataFrame, digits: str = ".4g") -> str:
    html = table.to_html(index=False, border=0, float_format=f"{{:{digits}}}".format, na_rep="")
    return f'<div class="wide">{html}</div>'


def escaped(value: object) -> str:
    return escape(printable(value))
