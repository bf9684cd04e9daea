"""Everything that talks to Ray, MLflow or the workspace."""
