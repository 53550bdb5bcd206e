# For a schedule. A year holds few independent spells of weather, so the network is held back strongly.
model: mlp
parameters:
  units: [48, 64, 96]
  epochs: [20, 30]
  learning_rate: [0.002, 0.003]
  weight_decay: [1, 2, 3]
  input_noise: [0.1, 0.2, 0.3, 0.4]
