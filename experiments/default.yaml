# What every run starts from. An experiment file of your own need only state what differs.

models: [gbdt, xgboost, lightgbm, catboost]

split: {train: 0.8, validation: 0.1}  # the rest is the test range

cleaning:
  missing_codes: [-99999, -9999.9, -9999, -999.99, -999.9, -999, -99.99, 9999, 9999.9, 32767, 65535, 99999]
  speed_range: [0, 75]                  # m/s
  direction_range: [-180, 360]          # degrees
  output_range: [-0.1, 1.2]             # shares of the capacity; idle turbines really draw a little
  low_output: {share: 0.02, speed: 6}   # under 2 % of capacity at over 6 m/s; null turns the rule off
  stuck: {after: 1h, direction_after: 6h, calm_after: 2d, calm_speed: 2}  # null turns the rule off
  carry_forward_steps: 3

# Table 1 of the Sotavento study. `lags: 3` is the three latest values known when the forecast is issued.
sets:
  1:
    - {code: EG, series: target, lags: 6}
    - {code: SEG, series: target, lags: 1, weights: [0.8, 0.15, 0.05]}
    - {code: WS, series: wind_speed, lags: 6}
    - {code: WD_sin, series: wind_direction_sin, lags: 3}
    - {code: WD_cos, series: wind_direction_cos, lags: 3}
  2:
    - {code: EG, series: target, lags: 3}
    - {code: SEG, series: target, lags: 1, weights: [0.8, 0.15, 0.05]}
    - {code: WS, series: wind_speed, lags: 3}
    - {code: WD_sin, series: wind_direction_sin, lags: 1}
    - {code: WD_cos, series: wind_direction_cos, lags: 1}
