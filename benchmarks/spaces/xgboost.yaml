model: xgboost
parameters:
  n_estimators: [50, 100, 200, 400]
  learning_rate: [0.02, 0.05, 0.1, 0.3]
  max_depth: [3, 4, 6, 8]
  min_child_weight: [1, 10, 100]
  subsample: [0.5, 0.75, 1.0]
  colsample_bytree: [0.6, 0.8, 1.0]
