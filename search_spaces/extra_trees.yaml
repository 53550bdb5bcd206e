# Samples of the rows cost a fraction of the default's full trees.
model: extra_trees
parameters:
  n_estimators: [20, 40, 60, 100]
  bootstrap: {value: true}
  max_samples: [0.1, 0.25, 0.5, 1.0]
  max_features: [0.5, 0.7, 1.0]
  min_samples_leaf: [2, 3, 5, 10, 20]
  max_depth: [12, 16, null]
