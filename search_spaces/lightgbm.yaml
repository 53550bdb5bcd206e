# 48,384 combinations in 6,720 fits: a tree of depth 4 has at most 16 leaves, so 31 folds into 16 there.
model: lightgbm
parameters:
  n_estimators: [100, 200, 300, 400, 500, 600]
  learning_rate: [0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.2]
  max_depth: [4, -1]
  num_leaves: [8, 16, 31]
  min_child_samples: [20, 50, 120, 300]
  subsample: [0.4, 0.6, 0.8, 1.0]
  subsample_freq: {value: 1}
  colsample_bytree: [0.7, 1.0]
  reg_lambda: [0, 1]
  max_bin: [63, 255, 4000]
