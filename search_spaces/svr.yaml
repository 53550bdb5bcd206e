# C and epsilon are in standard deviations of the target.
model: svr
parameters:
  C: [0.3, 1, 3, 10, 30]
  epsilon: [0.02, 0.05, 0.1, 0.2]
  gamma: [0.001, 0.003, 0.01, 0.03, 0.1]
  max_samples: [3000, 10000]
