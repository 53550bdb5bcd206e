"""From a tuned model to forecasts: find it, apply it to raw exports, score it and export it."""
