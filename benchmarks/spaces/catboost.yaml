model: catboost
parameters:
  iterations: [50, 100, 200, 400]
  learning_rate: [0.03, 0.06, 0.12, 0.25]
  depth: [3, 4, 6, 8]
  l2_leaf_reg: [1, 5, 25]
  random_strength: [0, 1, 5]
  border_count: [64, 254]
