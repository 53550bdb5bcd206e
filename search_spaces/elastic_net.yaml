# The best alpha depends on the target's unit, hence the wide range.
model: elastic_net
parameters:
  alpha: [0.00001, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]
  l1_ratio: [0.1, 0.5, 0.9, 1]
  max_iter: {value: 20000}
