"""The default formula search: backpropagate, score a library against every node, graft, refit.

Start at `search`. Each line imports only from those below it, but for `options`, whose `run` calls `search`:

    search
    finishing, resuming
    law_stage, tables/
    walking/
    preparation/, outliers
    judge, explaining, seeds/
    priors, moves/
    knowledge/
    laws/
    fitting/, front
    trees/, linear, costs, options
"""
