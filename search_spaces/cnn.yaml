# Sized for tens of thousands of rows. A table of hundreds wants smaller batches and more epochs.
model: cnn
parameters:
  epochs: [2, 4, 6, 8, 10, 12, 15]
  units: [8, 16, 32]
  layers: [1, 2]
  kernel_size: [2, 3]
  dense_units: [0, 16]
  learning_rate: [0.003, 0.01, 0.02]
  learning_rate_decay: [0.6, 0.7, 0.8, 0.9]
  batch_size: [128, 256, 512]
