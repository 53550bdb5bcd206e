# For tables of any kind and size. SearchCV searches it when it is given no grid.
model: lightgbm
parameters:
  n_estimators: [25, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200]
  learning_rate: {min: 0.01, max: 0.3, distribution: log_uniform_values}
  num_leaves: {min: 4, max: 512, distribution: q_log_uniform_values}
  min_child_samples: {min: 2, max: 200, distribution: q_log_uniform_values}
  subsample: {min: 0.5, max: 1.0}
  subsample_freq: {value: 1}
  colsample_bytree: {min: 0.4, max: 1.0}
  reg_lambda: {min: 0.001, max: 100, distribution: log_uniform_values}
  extra_trees: [true, false]
