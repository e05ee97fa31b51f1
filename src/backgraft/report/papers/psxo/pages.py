"""The files of the report."""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from backgraft.regression.methods import DEFAULT_SEARCH
from backgraft.regression.tasks.study import Design
from backgraft.report.papers.psxo.claims import judge
from backgraft.report.papers.psxo.evidence import (
    FEWEST_TELLING_RUNS,
    SIGNIFICANCE,
    Errors,
    Evidence,
    holm,
    sweep_p_value,
)
from backgraft.report.papers.psxo.plots import error_plot, sweep_plot
from backgraft.report.papers.tables import Rows, csv_table, markdown_table
from backgraft.report.plots import png

FILE_NAMES = (
    "psxo.md",
    "psxo_errors.csv",
    "psxo_rank_tests.csv",
    "psxo_training.png",
    "psxo_test.png",
    "psxo_sweep.csv",
    "psxo_sweep.png",
)


def render(design: Design, evidence: Mapping[str, Evidence]) -> dict[str, bytes]:
    """The content of each of `FILE_NAMES`, but for those of a sweep that was not run."""
    parts = {part: {name: getattr(table, part) for name, table in evidence.items()} for part in ("training", "test")}
    sections = [_introduction(design), "## The paper's claims", claims_table(evidence)]
    for part, tables in parts.items():
        sections += [f"## Median {part} RMSE", markdown_table(_medians(tables)), f"![Box plots](psxo_{part}.png)\n"]
    sections += ["## Rank tests on test RMSE", _WINS_NOTE, markdown_table(_wins(parts["test"]))]
    texts = {"psxo_errors.csv": csv_table(_quartiles(parts)), "psxo_rank_tests.csv": csv_table(_rank_tests(parts))}
    figures = {f"psxo_{part}.png": error_plot(tables, f"{part.title()} error") for part, tables in parts.items()}
    if design.sweep_runs and design.sizes:
        by_table = _sweep_rows(evidence)
        sections += ["## Population size", _SWEEP_NOTE, markdown_table(_sweep_summary(evidence))]
        sections += ["Median test RMSE:\n", markdown_table(by_table), "![Box plots](psxo_sweep.png)\n"]
        texts["psxo_sweep.csv"], figures["psxo_sweep.png"] = csv_table(by_table), sweep_plot(evidence)
    texts["psxo.md"] = "\n".join(section if section.endswith("\n") else section + "\n" for section in sections)
    return {name: text.encode() for name, text in texts.items()} | {name: png(one) for name, one in figures.items()}


def claims_table(evidence: Mapping[str, Evidence]) -> str:
    return markdown_table(
        [
            {
                "claim": claim.text,
                "our rule": claim.rule,
                "tables": "" if held is None else f"{len(evidence) - len(exceptions)} of {len(evidence)}",
                "held": _VERDICTS[held],
                "exceptions": "all" if len(exceptions) == len(evidence) else ", ".join(exceptions),
            }
            for claim, exceptions, held in judge(evidence)
        ]
    )


_WINS_NOTE = "On how many tables the row's method beats the column's. psxo_rank_tests.csv has every p-value."
_SWEEP_NOTE = (
    "Median test RMSE as a multiple of that at the smallest size: the median over the tables. The p-value is "
    "Friedman's, over the runs on all tables, with Holm's correction for the number of methods."
)
_VERDICTS = {True: "yes", False: "**no**", None: f"too few runs: {FEWEST_TELLING_RUNS} are needed"}


def _introduction(design: Design) -> str:
    text = (
        f"# PSXO: the paper's experiment\n\n{design.runs} runs of each method in its plain form, on random 70/30 "
        f"splits, with a population of {design.population_size}, {design.generations} generations and the seed "
        f"{design.seed}. The sweep has {design.sweep_runs} runs at each size. One method beats another where "
        f"Wilcoxon's signed-rank test gives p < {SIGNIFICANCE} after Holm's correction for the paper's 28 pairs."
    )
    if design.default_runs:
        text += f" `{DEFAULT_SEARCH}` is the default search: {design.default_runs} runs at effort {design.effort:g}."
        text += " Its 8 pairs are corrected apart."
    if design.runs < FEWEST_TELLING_RUNS:
        text += f" **With fewer than {FEWEST_TELLING_RUNS} runs, no method of the paper can beat another.**"
    return text


def _medians(tables: Mapping[str, Errors]) -> Rows:
    methods = list(next(iter(tables.values())).runs)
    ranks = np.mean([stats.rankdata(list(errors.medians.values())) for errors in tables.values()], axis=0)

    def cell(errors: Errors, method: str) -> str:
        text = _figure(errors.medians[method])
        return f"**{text}**" if text == _figure(errors.medians[errors.best(methods)]) else text

    return [
        {"method": method}
        | {f"`{name}`": cell(errors, method) for name, errors in tables.items()}
        | {"mean rank": f"{rank:.1f}"}
        for method, rank in zip(methods, ranks, strict=True)
    ]


def _wins(tables: Mapping[str, Errors]) -> Rows:
    methods = list(next(iter(tables.values())).runs)
    return [
        {"method": row}
        | {other: "" if other == row else sum(e.beats(row, other) for e in tables.values()) for other in methods}
        for row in methods
    ]


def _quartiles(parts: Mapping[str, Mapping[str, Errors]]) -> Rows:
    return [
        {"table": name, "rows": part, "method": method, "runs": len(runs), "median": errors.medians[method]}
        | {"min": runs.min(), "lower_quartile": np.quantile(runs, 0.25, method="nearest")}
        | {"upper_quartile": np.quantile(runs, 0.75, method="nearest"), "max": runs.max()}
        for part, tables in parts.items()
        for name, errors in tables.items()
        for method, runs in errors.runs.items()
    ]


def _rank_tests(parts: Mapping[str, Mapping[str, Errors]]) -> Rows:
    return [
        {"table": name, "rows": part, "first": first, "second": second, "corrected_p": f"{p_value:.3g}"}
        | {"better": first if errors.beats(first, second) else second if errors.beats(second, first) else ""}
        for part, tables in parts.items()
        for name, errors in tables.items()
        for (first, second), p_value in errors.p_values.items()
    ]


def _sweep_rows(evidence: Mapping[str, Evidence]) -> Rows:
    return [
        {"table": name, "method": method} | {str(size): _figure(np.median(runs)) for size, runs in sizes.items()}
        for name, table in evidence.items()
        for method, sizes in table.sweep.items()
    ]


def _sweep_summary(evidence: Mapping[str, Evidence]) -> Rows:
    rows, p_values = [], []
    for method, sizes in next(iter(evidence.values())).sweep.items():
        errors = np.array([list(table.sweep[method].values()) for table in evidence.values()])  # tables, sizes, runs
        medians = np.clip(np.median(errors, axis=2), 1e-150, 1e150)
        ratios = np.median(medians / medians[:, :1], axis=0)
        rows.append({"method": method} | {str(size): _figure(ratio) for size, ratio in zip(sizes, ratios, strict=True)})
        p_values.append(sweep_p_value(np.hstack(list(errors))))
    return [row | {"p": f"{p_value:.2g}"} for row, p_value in zip(rows, holm(p_values), strict=True)]


def _figure(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e5 else f"{value:#.3g}"
