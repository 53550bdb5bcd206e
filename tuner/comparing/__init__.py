"""A whole experiment: a study per model, input set and horizon, and their blend."""
