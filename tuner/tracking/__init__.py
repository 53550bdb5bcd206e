"""The ledger's copy in MLflow, which can always be rebuilt.

A search starts `process` through `background`. There `copying` writes `runs` and the `logged_model` with the
`client`, to the store's own `database` or to the server that `connection` names. `ui` shows the store's copy.
"""
