# For the set auto. A change is learned in a few epochs.
model: gru
parameters:
  epochs: [2, 3, 4, 5, 6, 7, 8]
  units: [8, 16, 32]
  dropout: [0, 0.2]
  learning_rate: [0.002, 0.004, 0.01]
  learning_rate_decay: [0.6, 0.7, 0.8, 0.9]
  batch_size: [256, 512]
