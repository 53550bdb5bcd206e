"""Models that forecast a schedule: every step of a span ahead, for each site and for their total."""
