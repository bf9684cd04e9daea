"""The pointer network, its search, its losses and its training loop. Knows a task only as a grammar."""
