model: knn
parameters:
  n_neighbors: [3, 7, 12, 20, 35, 60, 100]
  weights: [uniform, distance]
  p: [1, 2]
