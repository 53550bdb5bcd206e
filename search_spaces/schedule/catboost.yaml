# For a schedule. Its many inputs are much alike, so each split needs few of them.
model: catboost
parameters:
  iterations: [150, 200, 250, 300]
  learning_rate: [0.045, 0.06, 0.08]
  depth: [5, 6]
  rsm: [0.12, 0.2]
  l2_leaf_reg: [3, 10, 30]
  border_count: {value: 32}
  bootstrap_type: {value: "No"}
