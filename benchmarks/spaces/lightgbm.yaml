model: lightgbm
parameters:
  n_estimators: [50, 100, 200, 400]
  learning_rate: [0.02, 0.05, 0.1, 0.2]
  num_leaves: [7, 15, 31, 63]
  min_child_samples: [5, 20, 80, 250]
  feature_fraction_bynode: [0.5, 0.75, 1.0]
  extra_trees: [false, true]
