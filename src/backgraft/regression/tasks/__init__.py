"""Jobs that are made of searches: several targets, classes, features, and the PSXO paper's study."""
