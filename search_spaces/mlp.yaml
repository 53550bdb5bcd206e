model: mlp
parameters:
  units: [32, 64, 128]
  epochs: [10, 20, 30]
  learning_rate: [0.001, 0.003, 0.01]
  weight_decay: [0.01, 0.1, 0.5, 2]
  input_noise: [0, 0.05, 0.15, 0.3]
