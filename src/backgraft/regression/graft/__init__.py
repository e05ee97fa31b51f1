"""The default formula search: backpropagate, score a library against every node, graft, refit."""
