"""The smallest formula for a Boolean function: decomposition for a start, then annealing with don't cares."""
