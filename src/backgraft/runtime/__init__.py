"""What every search needs: compilation, random streams, budgets, workers and progress."""
