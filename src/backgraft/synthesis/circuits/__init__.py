"""The default Boolean search: exact starting circuits, shrunk by annealed resubstitution."""
