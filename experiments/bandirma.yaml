# The Bandırma study: a mast's wind speed, 10 minutes ahead.
#     tuner study experiments/bandirma.yaml --data met-mast-toa5.csv.gz
# Its data is not public. The headers are those of the TOA5 demo mast in BrightWind's `brightwind` package.
data: met-mast-toa5.csv.gz
columns: {target: Spd80mN, wind_speed: none, wind_direction: Dir38mS}  # the two higher vanes die
cleaning:
  ranges: {Spd80mNStd: [0, 75], Spd80mNMax: [0, 100], P2m: [800, 1100]}
  stuck: {after: 2h, direction_after: 2h}
  carry_forward_steps: 144
scaling: zscore
split: {train: 0.7, validation: 0.15}

sets:
  1: null
  2: null
  mast:
    - {code: WS, series: target, lags: 37}  # the latest reading and its 36 lags
    - {code: WS_mean, mean_of: [Spd80mN, Spd60mN, Spd40mN]}
    - {code: WS_spread, spread_of: [Spd80mN, Spd60mN, Spd40mN]}
    - {code: TI, turbulence: {std: Spd80mNStd, mean: Spd80mN}}
    - {column: Spd80mNMax}
    - {code: WD, series: wind_direction}
    - {column: T2m}
    - {column: RH2m}
    - {column: P2m}
    - {calendar: time_of_day}
    - {calendar: day_of_year}

models: [svr, lightgbm, random_forest, elastic_net]  # lightgbm is its LSBoost, and random_forest its bagged trees
blend: true  # its stacking: weights on the simplex, fitted on the validation range
seeds: 1
fits: 6
evaluation: [metrics, regimes, residuals, collinearity, importance, decomposition, pairwise]

settings:
  paper:  # Table 3, with MATLAB's defaults where it gives none
    svr: {mast: {kernel: rbf, gamma: scale, C: 1, epsilon: 0.1}}
    lightgbm: {mast: {n_estimators: 200, learning_rate: 0.06, num_leaves: 26, min_child_samples: 5}}  # 25 splits
    random_forest: {mast: {n_estimators: 200, max_leaf_nodes: 26, min_samples_leaf: 5, max_features: 0.33}}
    # The best of its 30 penalties on this mast's validation range.
    elastic_net: {mast: {alpha: 0.0042, l1_ratio: 0.5, max_iter: 20000}}

defaults:  # scikit-learn's own forest, of full trees on all rows and inputs, would take five minutes
  random_forest: {max_samples: 0.1, max_features: 0.33}

spaces:
  svr:
    C: [1, 3, 10]
    epsilon: [0.05, 0.1]
    gamma: [0.001, 0.003, 0.01]
    max_samples: {value: 5000}
  lightgbm:
    n_estimators: [50, 100, 150, 200, 300]
    learning_rate: [0.03, 0.06, 0.1]
    num_leaves: [8, 16, 26]
    min_child_samples: [20, 100]
    colsample_bytree: [0.5, 1]
  random_forest:
    n_estimators: [20, 40]
    max_samples: {value: 0.1}
    max_features: [0.33, 0.5]
    min_samples_leaf: [5, 10, 20]
  elastic_net:  # the study's range of penalties, and its mix
    alpha: [0.000001, 0.00001, 0.0001, 0.001, 0.003, 0.01, 0.03, 0.1]
    l1_ratio: [0.5, 1]
    max_iter: {value: 20000}
