# What `make study` runs: the design of the Sotavento study. Four models on input sets 1 and 2, which
# default.yaml declares, each with its defaults and tuned, beside the naive forecast.
models: [gbdt, xgboost, lightgbm, catboost]

# Reported too, as name -> model -> input set -> parameters. These are the winners in that study's Table 7.
# An experiment without settings of its own gets these.
settings:
  paper:
    gbdt:
      1: {n_estimators: 600, learning_rate: 0.1, max_depth: 5, min_samples_leaf: 20, subsample: 0.8}
      2: {n_estimators: 600, learning_rate: 0.2, max_depth: 5, min_samples_leaf: 40, subsample: 0.8}
    xgboost:
      1: {n_estimators: 600, learning_rate: 0.3, max_depth: 4}
      2: {n_estimators: 600, learning_rate: 0.3, max_depth: 4}
    lightgbm:  # as published: without subsample_freq, subsample has no effect
      1: {n_estimators: 600, learning_rate: 0.2, max_depth: 4, subsample: 0.8, max_bin: 4000}
      2: {n_estimators: 600, learning_rate: 0.2, max_depth: 4, subsample: 0.8, max_bin: 4000, reg_lambda: 1}
    catboost:
      1: {iterations: 600, learning_rate: 0.12, depth: 4, subsample: 0.8, border_count: 1000, l2_leaf_reg: 1.5}
      2: {iterations: 600, learning_rate: 0.12, depth: 4, subsample: 0.8, border_count: 1000, l2_leaf_reg: 1.5}
