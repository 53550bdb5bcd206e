model: gbdt
parameters:
  n_estimators: [50, 100, 200, 400]
  learning_rate: [0.02, 0.05, 0.1, 0.2]
  max_depth: [2, 3, 5, 7]
  min_samples_leaf: [1, 10, 50, 200]
  subsample: [0.5, 0.75, 1.0]
  max_features: [0.4, 0.7, 1.0]
