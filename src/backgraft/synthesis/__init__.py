"""The searches for Boolean formulas, circuits and terms over finite algebras."""
