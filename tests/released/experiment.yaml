data: farm.csv
capacity: 1366.6667
models: [lightgbm]
seeds: 1
settings: {none: {}}
spaces:
  lightgbm: {n_estimators: [10, 30], num_leaves: [4, 8], learning_rate: [0.1, 0.2]}
  catboost: {iterations: [10, 30], depth: [2, 3], learning_rate: [0.2]}
  gbdt: {n_estimators: [10, 30], max_depth: [2, 3]}
defaults:
  catboost: {iterations: 20, depth: 2}
