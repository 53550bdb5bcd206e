"""The search engine. It knows a `Problem`, and nothing of wind, files, MLflow or reports."""
