"""Documents to files, in the formats that `data convert` writes."""
