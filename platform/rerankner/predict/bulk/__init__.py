"""The `predict` command's work: any amount of input, on all the cores, to a file that survives a kill."""
