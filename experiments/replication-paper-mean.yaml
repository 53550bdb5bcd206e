# USES FUTURE VALUES: a replication, not a forecast.
# The Sotavento study repairs its series with the mean of T-2, T-1, T+1 and T+2, and with PCHIP over gaps.
# It does not say on which rows. Applying the mean to all of them is our reading.
smoothing:
  label: the paper's mean on all rows
  weights: {-2: 1, -1: 1, 1: 1, 2: 1}
  gap_steps: 3
