# For a schedule, whose target is a share of the capacity. A weather model's misses and a farm's outages are
# outliers, which the Huber loss follows less. Its many inputs are much alike, so each tree needs few of them.
model: lightgbm
parameters:
  n_estimators: [150, 200, 250, 300]
  objective: {value: huber}
  alpha: [0.05, 0.08, 0.12]
  learning_rate: [0.1, 0.14, 0.2]
  num_leaves: [12, 16, 24, 32]
  min_child_samples: [15, 30, 60]
  colsample_bytree: [0.2, 0.3]
  extra_trees: {value: true}
  max_bin: {value: 31}
