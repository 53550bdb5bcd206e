model: linear
parameters:
  alpha: [0.00001, 0.001, 0.01, 0.1, 1, 100]
  by_level: [false, true]
