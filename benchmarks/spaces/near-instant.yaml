# 322,560 combinations in 53,760 fits: as many as the full study has, and as wide as the shipped space.
model: lightgbm
parameters:
  n_estimators: [1, 2, 3, 4, 5, 6]
  learning_rate: {min: 0.002, max: 0.896, q: 0.002}
  reg_lambda: {min: 0, max: 11, q: 1}
  reg_alpha: {min: 0, max: 9, q: 1}
  num_leaves: [2]
  max_depth: [1]
  min_child_samples: [5]
  subsample: [1.0]
  colsample_bytree: [1.0]
  max_bin: [15]
