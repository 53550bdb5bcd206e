# USES FUTURE VALUES: a replication, not a forecast.
# A centred mean of 5 is our guess, not the Sotavento study's text. It matches the autocorrelation printed there.
smoothing:
  label: centred mean of 5, our guess
  weights: {-2: 1, -1: 1, 0: 1, 1: 1, 2: 1}
  gap_steps: 3
