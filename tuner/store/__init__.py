"""The ledger, which is the record, and its mirror in MLflow."""
