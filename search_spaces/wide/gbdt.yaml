# For tables of any kind and size. SearchCV searches it when it is given no grid.
model: gbdt
parameters:
  n_estimators: [25, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200]
  learning_rate: {min: 0.01, max: 0.3, distribution: log_uniform_values}
  max_depth: {min: 2, max: 10}
  min_samples_leaf: {min: 1, max: 200, distribution: q_log_uniform_values}
  subsample: {min: 0.5, max: 1.0}
  max_features: {min: 0.3, max: 1.0}
