# 40,320 combinations in 6,720 fits.
model: xgboost
parameters:
  n_estimators: [100, 200, 300, 400, 500, 600]
  learning_rate: [0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.3]
  max_depth: [3, 4, 5, 6, 7]
  min_child_weight: [1, 20, 60, 200]
  subsample: [0.4, 0.6, 0.8, 1.0]
  colsample_bynode: [0.4, 0.7, 1.0]
  reg_lambda: [1, 30]
  max_bin: [256, 1024]
