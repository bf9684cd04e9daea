"""What drives the stages: a job and its seeds, retraining, submitting, reporting and cleaning."""
