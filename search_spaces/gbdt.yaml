# 40,320 combinations in 6,720 fits.
model: gbdt
parameters:
  n_estimators: [100, 200, 300, 400, 500, 600]
  learning_rate: [0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.2]
  max_depth: [2, 3, 4, 5, 6, 7]
  min_samples_leaf: [1, 5, 10, 20, 40, 80, 160, 320]
  subsample: [0.4, 0.5, 0.65, 0.8, 1.0]
  max_features: [0.35, 0.5, 0.75, 1.0]
