# Small samples and large leaves suit noisy targets, and cost a fraction of the default's full trees.
model: random_forest
parameters:
  n_estimators: [20, 40, 60, 100]
  max_samples: [0.05, 0.1, 0.2, 0.4]
  max_features: [0.2, 0.35, 0.5, 0.75]
  min_samples_leaf: [3, 5, 10, 20, 40]
  max_depth: [8, 12, null]
