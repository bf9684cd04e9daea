"""MLflow: runs, the model registry, and its own interface."""
