"""From the ledger to statistics, tables and figures, without training."""
