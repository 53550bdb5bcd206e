# For tables of any kind and size. SearchCV searches it when it is given no grid.
model: catboost
parameters:
  iterations: [25, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200]
  learning_rate: {min: 0.02, max: 0.3, distribution: log_uniform_values}
  depth: {min: 3, max: 10}
  l2_leaf_reg: {min: 0.3, max: 30, distribution: log_uniform_values}
  random_strength: {min: 0.1, max: 10, distribution: log_uniform_values}
  subsample: {min: 0.5, max: 1.0}
  rsm: {min: 0.5, max: 1.0}
