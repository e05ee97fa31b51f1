"""Each kind of prior knowledge. The search reaches them through `graft.priors`."""
