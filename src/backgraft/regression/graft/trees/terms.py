"""The terms of a tree's outer sum."""

from backgraft.formula.operators import ADD
from backgraft.regression.graft.trees.tree import Tree, bare_sizes


def largest_term(tree: Tree) -> int:
    """The most nodes in any term, without its coefficient."""
    facts = list(zip(tree["op"].tolist(), tree["left"].tolist(), bare_sizes(tree).tolist(), strict=True))
    largest, pending = 0, [len(tree) - 1]
    while pending:
        node = pending.pop()
        op, left, size = facts[node]
        if op == ADD:
            pending += [left, node - 1]
        else:
            largest = max(largest, size)
    return largest
