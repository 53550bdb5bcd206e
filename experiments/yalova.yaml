# The Yalova study: one turbine's power from the wind of the same moment. An estimate, not a forecast.
#     tuner study experiments/yalova.yaml --data yalova-2018.csv
# The file is Kaggle's "Wind Turbine Scada Dataset". The split is in time order, as the study's text says.
data: yalova-2018.csv
columns: {target: LV ActivePower (kW)}
kinds: {Wind Direction (°): other}  # so that it enters in degrees, as in the study
horizon: 0
cleaning: {zero_output: {speed: 3}, low_output: null, stuck: null}  # leaves the study's 47,033 rows
scaling: minmax
split: {train: 0.65, validation: 0.05}  # its 70/30, with the validation range taken from the 70

sets:
  1: null
  2: null
  wind:
    - {code: WS, series: wind_speed}
    - {code: WD, column: Wind Direction (°)}

models: [random_forest, extra_trees, decision_tree, knn, gbdt]
blend: false
seeds: 1
fits: 8
evaluation: [metrics, power_curve, polar, means]

settings:
  paper:  # sections 4.1 to 4.5
    random_forest: {wind: {n_estimators: 100}}
    extra_trees: {wind: {n_estimators: 90, max_depth: 14}}
    decision_tree: {wind: {max_depth: 17}}
    knn: {wind: {n_neighbors: 7, metric: manhattan, standardise: false}}
    gbdt: {wind: {n_estimators: 100, learning_rate: 0.2}}

spaces:
  random_forest:
    n_estimators: [25, 50, 100]
    max_depth: [8, 14]
    min_samples_leaf: [5, 20, 60]
    max_samples: [0.15, 0.4]
  extra_trees:
    n_estimators: [30, 60, 90]
    max_depth: [10, 14, 18]
    min_samples_leaf: [1, 5, 20]
  decision_tree:
    max_depth: [5, 7, 9, 12, 17]
    min_samples_leaf: [1, 20, 60, 200]
  knn:
    n_neighbors: [7, 15, 30, 60, 120]
    metric: [manhattan, euclidean]
    standardise: [false, true]
  gbdt:
    n_estimators: [25, 50, 100, 200, 400]
    learning_rate: [0.05, 0.1, 0.2]
    max_depth: [2, 3, 5]
    min_samples_leaf: [1, 20, 100]
