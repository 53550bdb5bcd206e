"""Step 1: read from the ledger, once, all that a report rests on."""
