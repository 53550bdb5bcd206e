"""One study: its design, its search, its refits, and estimating or reproducing it."""
