model: decision_tree
parameters:
  max_depth: [4, 6, 7, 8, 10, 12, 17]
  min_samples_leaf: [1, 5, 20, 50, 100, 200, 400]
  max_features: [0.7, 1.0]
  splitter: [best, random]
