"""A job's stages, and what drives them: running, retraining, submitting and cleaning."""
