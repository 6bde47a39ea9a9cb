"""shoal network"""

import re
import warnings
from pathlib import Path
from typing import Annotated

import typer

import shoal
from shoal._warnings import warn
from shoal.cli.options import (
    DataArgument,
    DropOption,
    JsonOption,
    ReadingOptions,
    SeedOption,
    ThreadsOption,
    penalty,
    read,
    reads_table,
)
from shoal.cli.output import check_csv, destination, hint, is_verbose, report, write_columns
from shoal.cli.overwriting import check_outputs


@reads_table
def network(
    data: DataArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The HTML page to write.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            "--column", "--columns", metavar="NAMES", help="The nodes; else all that suit."
        ),
    ] = None,
    drop: DropOption = None,
    covariate: Annotated[
        list[str] | None,
        typer.Option("--covariate", "--covariates", metavar="NAMES", help="Adjusts for these."),
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES=KIND", help="binary, ordinal, nominal, continuous or count."),
    ] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="Survey weights.")] = None,
    compare: Annotated[
        str | None,
        typer.Option("--compare", "--groups", metavar="COLUMN", help="Tests its two groups."),
    ] = None,
    community: Annotated[
        list[str] | None,
        typer.Option(metavar="TITLE=NAMES", help="Colours these nodes, and finds bridges."),
    ] = None,
    l1: Annotated[str, typer.Option(metavar="PENALTY", help="A number, or auto.")] = "auto",
    gamma: Annotated[float, typer.Option(min=0, help="Of the extended BIC.")] = 0.25,
    resamples: Annotated[
        int, typer.Option(min=0, metavar="N", help="Use 1000 for a paper, or 0 for a first look.")
    ] = 200,
    edges: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Writes a CSV row for every pair.")
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Saves the model.")] = None,
    as_json: JsonOption = False,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    *,
    hints: ReadingOptions,
) -> None:
    """Fit a network to a survey's columns, of any kinds, and write the figures of a paper.

    NAMES may be a pattern, or a list with commas. Each such option may be repeated.

    Example: shoal network survey.sav --column 'Q*' --covariate age --missing 9 -o network.html
    """
    check_csv(edges)
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"-o names the page, so it must end in .html, not {output.name!r}")
    if compare and not resamples:
        raise ValueError("--compare needs some --resamples")
    check_outputs([(output, "html"), (edges, "csv"), (save, "model")], [data])
    lasso = penalty("--l1", l1)
    # A number that is a code in the answers may be a real age, which only the whole column shows.
    codes = [code for code in hints["missing"] or [] if re.fullmatch(r"([^=]*=)?-?[\d.]+", code)]
    others = [code for code in hints["missing"] or [] if code not in codes]
    sheet = read(data, hints | {"missing": others}, wants_one_column=lambda: False)

    from shoal.cli.study import Choices, Study
    from shoal.cli.study_page import Findings

    choices = Choices(
        column or [],
        drop or [],
        covariate or [],
        kind or [],
        community or [],
        codes,
        weight,
        compare,
    )
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        warnings.filterwarnings("ignore", ".*its scores and samples are not")  # It uses neither.
        study = Study.of(sheet, choices)
        table, weights = study.table, study.weights
        model = study.model(l1=lasso, gamma=gamma, random_state=seed).set_params(n_threads=threads)
        model.fit(table, sample_weight=weights)
    notes = list(dict.fromkeys(str(each.message) for each in caught))
    for note in notes:
        warn(note)
    if save:  # This comes first, so that stopping a long bootstrap loses no model.
        shoal.save(model.set_params(n_threads=None), save)
    model.set_params(n_threads=threads, verbose=is_verbose())

    resampled = comparison = None
    if resamples and (output or edges or as_json):
        resampled = model.bootstrap(table, max(resamples, 2), sample_weight=weights)
    if study.groups:
        first, second = study.groups.values()
        pair = None if weights is None else (weights[first], weights[second])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # They are the fit's.
            comparison = shoal.compare(
                model, table[first], table[second], n_permutations=resamples, sample_weight=pair
            )
    found = Findings(study, model, resampled, comparison)
    if output:
        page = found.page(f"A network of {Path(data).name}", notes)
        with destination(output) as file:
            file.write(page.encode(errors="replace"))
    if edges:
        write_columns(edges, list(found.edges.items()), False)
    kinds = {str(each.name): str(each.kind) for each in study.columns}
    by_kind = {own: [name for name in kinds if kinds[name] == own] for own in kinds.values()}
    facts: dict[str, object] = {"rows": found.n_rows, "model": found.model_name}
    facts |= {"kinds": kinds} if as_json else by_kind
    facts |= {"covariates": study.covariates or None, "left_out": study.left_out or None}
    facts["edges"] = (found.edges if as_json else found.strongest).to_dict("records")
    facts["nodes"] = found.nodes.to_dict("records")
    if resampled and (output or as_json):
        facts["stability"] = resampled.stability.to_dict()
    if comparison:
        facts |= {"p_structure": comparison.p_structure, "p_strength": comparison.p_strength}
    report(facts, as_json)
    if not output:
        hint("-o network.html writes the figures and tables.")
