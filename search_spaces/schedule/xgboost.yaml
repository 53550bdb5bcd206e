# For a schedule. Its many inputs are much alike, so each tree needs few of them.
model: xgboost
parameters:
  n_estimators: [100, 150, 200, 250, 300]
  learning_rate: [0.025, 0.04, 0.06]
  max_depth: [4, 5, 6]
  min_child_weight: [10, 30, 100]
  subsample: [0.5, 0.8]
  colsample_bytree: [0.2, 0.3]
  max_bin: {value: 32}
