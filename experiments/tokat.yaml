# The Tokat study: a farm's daily energy, in four scenarios, by networks that have never seen a summer.
#     tuner study experiments/tokat.yaml
# Its data is not public, so this runs on the bundled farm. Another farm's two calendar years will do, with --data.
resample: 1d
cleaning: {low_output: null}
winsorise: 1.5
scaling: minmax
# Of two calendar years, the test range is the second summer and all that follows it.
split: {train: 0.58, validation: 0.12, held_out_months: [6, 7, 8]}

sets:
  1: null
  2: null
  days1:
    - {code: EG, series: target, lags: 1}
    - {code: WS, series: wind_speed, lags: 1}
    - {code: WD, series: wind_direction, lags: 1}
  days2:
    - {code: EG, series: target, lags: 2}
    - {code: WS, series: wind_speed, lags: 2}
    - {code: WD, series: wind_direction, lags: 2}
  days4:
    - {code: EG, series: target, lags: 4}
    - {code: WS, series: wind_speed, lags: 4}
    - {code: WD, series: wind_direction, lags: 4}
  days7:
    - {code: EG, series: target, lags: 7}
    - {code: WS, series: wind_speed, lags: 7}
    - {code: WD, series: wind_direction, lags: 7}
scenarios:
  - {horizon: 1d, set: days1}
  - {horizon: 2d, set: days2}
  - {horizon: 2d, set: days4}
  - {horizon: 7d, set: days7}

models: [lstm, gru, cnn]
blend: false
seeds: 1
fits: 4
evaluation: [metrics, bootstrap, pairwise, shift, seasons, learning_curves, wind_rose]

settings:
  paper:  # Table 2
    lstm:
      days1: &lstm
        <<: &training {epochs: 100, activation: relu, learning_rate: 0.001, batch_size: 16, loss: mae}
        units: 256
        layers: 3
        taper: 0.5
      days2: *lstm
      days4: *lstm
      days7: *lstm
    gru:
      days1: &gru {<<: *training, units: 32, layers: 1, dropout: 0.2}
      days2: *gru
      days4: *gru
      days7: *gru
    cnn:
      days1: &cnn {<<: *training, units: 64, layers: 2, taper: 0.25, kernel_size: 1, dense_units: 32, dropout: 0.2}
      days2: *cnn
      days4: *cnn
      days7: *cnn

spaces:  # on the default's layer of 32 units, since each further shape must be compiled
  lstm: &space
    epochs: [2, 4, 6, 10, 15, 20, 30, 45, 70, 100]
    learning_rate: [0.001, 0.003, 0.01]
    learning_rate_decay: [0.95, 1]
  gru: *space
  cnn: *space
