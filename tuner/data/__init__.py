"""From a file to the table that models see: read, clean, build inputs, split."""
