"""Plan an experiment's searches, run them, report their winners and blend them."""
