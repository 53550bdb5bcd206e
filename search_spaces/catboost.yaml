# 40,320 combinations in 6,720 fits.
model: catboost
parameters:
  iterations: [100, 200, 300, 400, 500, 600]
  learning_rate: [0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.2]
  depth: [3, 4, 5, 6, 7]
  l2_leaf_reg: [1.5, 3, 10, 30]
  subsample: [0.3, 0.5, 0.8, 1.0]
  rsm: [0.5, 1.0]
  random_strength: [0, 0.3, 1]
  border_count: [254, 1000]
