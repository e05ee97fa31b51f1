"""A formula search's result in words and figures, for a terminal."""

import textwrap
from collections.abc import Sequence

import numpy as np

from backgraft.files.columns.dataset import Rows
from backgraft.files.models.model import Model
from backgraft.formula.formula import Formula
from backgraft.regression.findings import Guess
from backgraft.regression.losses import CAPTIONS
from backgraft.regression.problem import Dataset, Fit, FrontEntry
from backgraft.regression.tasks.classification import modelled_classes
from backgraft.report.fit.rounding import Scale, with_error
from backgraft.report.fit.scores import Score, scores
from backgraft.runtime.names import unit_of

_WIDTH = 120


def is_constant(fit: Fit) -> bool:
    return fit.chosen.size == 1 and not fit.chosen.formula.variables


def constant_message(fit: Fit, dataset: Dataset) -> str:
    if np.ptp(dataset.target) == 0:
        return "The target is the same on every row, so the formula is that constant."
    return f"No formula beat a constant{' before the search was stopped' if fit.stop_reason == 'interrupted' else ''}."


def constant_messages(model: Model, rows: Rows) -> list[str]:
    """A line for each formula that is a constant."""
    if not any(map(is_constant, model.fits)):
        return []
    return [
        (f"{output!r}: " if len(model.fits) > 1 else "") + constant_message(fit, dataset)
        for output, fit, dataset in zip(model.outputs, model.fits, searched_datasets(model, rows), strict=True)
        if is_constant(fit)
    ]


def summary_text(model: Model, rows: Rows, tested: Sequence[Score] = ()) -> str:
    """For each target or class, the front with the chosen formula marked, then that formula and its errors."""
    blocks = []
    for place, (output, fit, dataset) in enumerate(
        zip(model.outputs, model.fits, searched_datasets(model, rows), strict=True)
    ):
        scale = Scale(dataset, fit.loss)
        texts = [formula_text(entry.formula, scale) for entry in fit.front]
        name = f"log odds of {output!r}" if model.classes else output
        lines = [*_front(fit, texts, scale), "", f"{name} = {texts[fit.front.index(fit.chosen)]}"]
        lines += [f"  {line}" for line in _explanations(model, fit.chosen, scale)]
        closing = [constant_message(fit, dataset)] if is_constant(fit) else []
        if not model.classes:
            closing += _errors(fit, scale, len(dataset.target), unit_of(output), tested[place] if tested else None)
        blocks += [lines, closing, guess_lines(fit.guesses, scale)]
    if model.classes:
        blocks.append(_accuracy(model, scores(model, rows)[0], tested))
    return "\n\n".join("\n".join(map(_printable, lines)) for lines in blocks if lines)


def searched_datasets(model: Model, rows: Rows) -> list[Dataset]:
    """What each fit was searched on."""
    sides = [rows.dataset(np.where(rows.targets == k, 1, -1)) for k in modelled_classes(len(model.classes))]
    return sides or rows.datasets()


def formula_text(formula: Formula, scale: Scale) -> str:
    if not formula.is_readable:
        return f"(a formula of {formula.size:,} nodes: save the model and export it to read it)"
    return formula.to_text(scale.digits(formula))


def entry_figures(entry: FrontEntry, loss: str, scale: Scale) -> dict[str, str]:
    figures = {} if loss == "log" else dict(zip(("RMSE", "R2"), scale.shown(entry.rmse, entry.r2), strict=True))
    if entry.loss is not None:
        figures[CAPTIONS[loss]] = "0" if scale.is_exact(entry.rmse) else scale.shown_loss(entry.loss)
    return figures


def _front(fit: Fit, texts: list[str], scale: Scale) -> list[str]:
    figures = [entry_figures(entry, fit.loss, scale) for entry in fit.front]
    widths = {caption: 7 if caption == "R2" else max(9, len(caption)) for caption in figures[-1]}
    lines = [f"{'size':>7}  " + "".join(f"{caption:>{width}}  " for caption, width in widths.items()) + "formula"]
    for entry, shown, text in zip(fit.front, figures, texts, strict=True):
        cells = "".join(f"{shown.get(caption, ''):>{width}}  " for caption, width in widths.items())
        line = f"{'*' if entry == fit.chosen else ' '}{entry.size:>6}  {cells}{text}"
        is_clutter = entry.size > fit.chosen.size and len(line) > _WIDTH  # long, and judged to fit the noise
        lines.append(f"{line[: _WIDTH - 4]} ..." if is_clutter else line)
    return lines


def _explanations(model: Model, entry: FrontEntry, scale: Scale) -> list[str]:
    lines = [f"{name} is {meaning}" for name, meaning in model.encoding.legend(entry.formula).items()]
    lines += [f"where {definition}" for definition in entry.formula.definitions]
    lines += entry.parts.lines()
    if not scale.is_exact(entry.rmse) and (bars := entry.uncertainty) and bars.nodes:
        values = entry.formula.program.constants[list(bars.nodes)].tolist()
        pairs = (with_error(*pair).replace(" ", "\0") for pair in zip(values, bars.standard_errors, strict=True))
        wrapped = textwrap.wrap(f"standard errors: {', '.join(pairs)}", _WIDTH - 2, subsequent_indent="  ")
        lines += [line.replace("\0", " ") for line in wrapped]
    return lines


def _errors(fit: Fit, scale: Scale, rows: int, unit: str | None, test: Score | None) -> list[str]:
    def errors(rmse: float, r2: float) -> str:
        size, share = scale.shown(rmse, r2)
        return f"RMSE {size}{f' {unit}' if unit else ''}, R2 {share}"

    loss = "".join(f", {name} {value}" for name, value in list(entry_figures(fit.chosen, fit.loss, scale).items())[2:])
    lines = [f"On the {rows:,} given rows: {errors(fit.chosen.rmse, fit.chosen.r2)}{loss}"]
    if fit.expected_rmse is not None and fit.expected_r2 is not None:
        lines.append(f"Expected on new rows: {errors(fit.expected_rmse, fit.expected_r2)}")
    return [*lines, f"{_on_test_rows(test)}: {errors(**test.figures)}"] if test else lines


def _on_test_rows(test: Score) -> str:
    total = len(test.undefined)
    return f"On {f'{test.rows:,} of ' if test.rows < total else ''}the {total:,} test rows"


def _accuracy(model: Model, given: Score, tested: Sequence[Score]) -> list[str]:
    if len(model.fits) == 1:
        first, second = model.classes
        rule = f"{model.target!r} is {second!r} with the probability 1/(1 + exp(-log odds)), and otherwise {first!r}."
    else:
        rule = f"{model.target!r} is the class with the highest log odds."
    parts = {f"On the {given.rows:,} given rows": given} | {_on_test_rows(test): test for test in tested}
    pattern = "{}: accuracy {accuracy:.1%}, log loss {log_loss:.3g}"
    return [rule, *(pattern.format(where, **score.figures) for where, score in parts.items())]


def guess_lines(guesses: Sequence[Guess], scale: Scale) -> list[str]:
    lines = []
    for guess in guesses:
        lines.append(f"Your guess {guess.text}")
        outcomes: dict[str, str] = {}  # fitting may change nothing that shows
        for stage, trial in {"as given": guess.given, "fitted": guess.fitted}.items():
            if trial is None:
                outcomes.setdefault("not finite on every row", f"{stage}: not finite on every row")
                continue
            text = "RMSE {}, R2 {} for {}".format(
                *scale.shown(trial.rmse, trial.r2), formula_text(trial.formula, scale)
            )
            named = "".join(f", {name} = {value:.6g}" for name, value in trial.constants.items())
            outcomes.setdefault(text, f"{stage}: {text}{named}")
        lines += [f"  {outcome}" for outcome in outcomes.values()]
        lines += [f"  The search did not start from it: {guess.objection}"] if guess.objection else []
    return lines


def _printable(line: str) -> str:
    """A header must not be able to steer the terminal."""
    return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
