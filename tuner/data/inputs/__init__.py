"""From a cleaned series to the inputs of each slot, using only what is known when its forecast is issued."""
