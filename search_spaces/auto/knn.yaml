# For the set auto. On tables this wide, only the Euclidean distance is quick.
model: knn
parameters:
  n_neighbors: [20, 35, 60, 100, 200, 400]
  weights: [uniform, distance]
