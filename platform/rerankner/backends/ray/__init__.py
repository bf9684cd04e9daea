"""Ray: starting it, and giving work to its actors, to Tune, to Ray Data and to the Jobs API."""
