# For the set auto. A change is mostly noise, which random thresholds (extra_trees) follow less.
model: lightgbm
parameters:
  n_estimators: [100, 200, 300, 400, 500, 600]
  learning_rate: [0.02, 0.03, 0.05, 0.08]
  num_leaves: [8, 16, 31, 63]
  min_child_samples: [10, 20, 50, 120, 300]
  extra_trees: [true, false]
  subsample: [0.6, 0.8, 1.0]
  subsample_freq: {value: 1}
  colsample_bytree: [0.3, 0.5, 0.8]
  reg_lambda: [0, 10]
  max_bin: {value: 63}
