"""What stands around a point forecast: its quantiles and its physical range."""
