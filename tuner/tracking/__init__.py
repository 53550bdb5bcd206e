"""The ledger's copy in MLflow, which can always be rebuilt.

A search starts `process` through `background`. There `copying` writes `runs`, their `logged_model` and the
`registry` with the `client`, to the store's own `database` or to the server that `connection` names. `ui`
shows the store's copy with our `views`, and `dashboard` shows the ledger itself.
"""
