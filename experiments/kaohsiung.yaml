# The Kaohsiung study: a month's mean temperature, from the 12 months before it.
#     tuner study experiments/kaohsiung.yaml --data kaohsiung-monthly.csv
# The file holds the monthly records of 2010 to 2025 from Taiwan's Central Weather Administration (CODiS).
data: kaohsiung-monthly.csv
columns: {target: Tx, wind_speed: none, wind_direction: none}  # so that a new file needs them only if selected
kinds: {WS: speed, WD: direction, Precp: rainfall}  # so that impossible readings are blanked
cleaning: {stuck: null}
min_correlation: 0.7
scaling: minmax
seasonal_naive: 12mo
split: {validation_from: 2023, test_from: 2025}  # the study scores 2025 alone

sets:
  1: null
  2: null
  year:
    - {code: Tx, series: target, lags: 12}
    - {column: WS, lags: 12}
    - {column: WD, lags: 12}
    - {column: StnPres, lags: 12}
    - {column: SeaPres, lags: 12}
    - {column: Td, lags: 12}
    - {column: RH, lags: 12}
    - {column: WSGust, lags: 12}
    - {column: Precp, lags: 12}
    - {column: SunShine, lags: 12}

models: [lstm, gru]
metric: nmae  # the nearer to the study's MAPE
blend: false
seeds: 1
fits: 4
evaluation: [metrics, learning_curves]

settings:
  paper:  # Table 3, which keeps the best of 1,000 epochs. These are the best on this file's validation range
    lstm: {year: {epochs: 52, units: 50, layers: 3, batch_size: 32}}
    gru: {year: {epochs: 37, units: 50, layers: 2, batch_size: 32}}

spaces:
  lstm: &space
    epochs: [10, 20, 30, 50, 75, 100, 150, 200, 300, 400, 500, 600, 800, 1000]
    units: {value: 50}
    layers: {value: 3}
    learning_rate: [0.001, 0.003]
    learning_rate_decay: [0.99, 1]
  gru: {<<: *space, layers: {value: 2}}
