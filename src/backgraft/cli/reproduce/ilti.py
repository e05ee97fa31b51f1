"""`backgraft reproduce ilti`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from backgraft.cli.outcome import say
from backgraft.files.atomic import prepare_folder, write_atomically
from backgraft.report.progress import progress_display
from backgraft.runtime.budget import results_at_stake
from backgraft.runtime.options import require_choice, require_whole
from backgraft.synthesis.paper import LIBRARY_SIZES, PAPER

_SEVERAL = Parameter(consume_multiple=True, negative="")


def ilti(
    *,
    out: Path = Path("results"),
    runs: int = 30,
    problems: Annotated[tuple[str, ...], _SEVERAL] = tuple(PAPER),
    library_sizes: Annotated[tuple[int, ...], _SEVERAL] = LIBRARY_SIZES,
    seed: int = 0,
    jobs: int = 1,
    cluster: str | None = None,
) -> None:
    """Repeat the experiments of "Memetic Semantic Genetic Programming" (Ffrancon and Schoenauer, 2015).

    Parameters
    ----------
    out
        The folder for Table 1 and Figures 2 and 3, each as CSV, Markdown and PNG.
    runs
        Runs of each setting.
    problems
        The problems of Table 1 and Figure 2.
    library_sizes
        The library sizes of Figure 2.
    seed
        The same seed gives the same tables, times aside.
    jobs
        Cores to use; -1 for all.
    cluster
        The address of a Dask scheduler, whose workers share the runs.
    """
    from backgraft.report.papers.ilti import FILE_NAMES, render  # here, so that `--help` is quick
    from backgraft.runtime.context import new_context
    from backgraft.synthesis.reproduction import run_study

    names = list(dict.fromkeys(name for word in problems for name in word.lower().split(","))) or list(PAPER)
    for name in names:
        require_choice("a problem", name, list(PAPER))
    require_whole("runs", runs, 1, 1000)
    prepare_folder(out, FILE_NAMES)
    with progress_display() as report:
        study = run_study(names, library_sizes, runs, new_context(None, seed, jobs, report, cluster))
    if finished := min(map(len, study.values())):
        with results_at_stake():
            files = render(study, names)
            for name, content in files.items():
                write_atomically(out / name, content)
        print(files["table1.md"].decode(), end="")
        say(f"Wrote {finished} of {runs} runs to {out}")
    if finished < runs:
        raise KeyboardInterrupt
