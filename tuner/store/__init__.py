"""The ledger: the record of every fit, study and served version."""
