"""From a strategy's proposals to the ledger's rows."""
