"""Tune gradient-boosted trees for wind-farm forecasts."""
