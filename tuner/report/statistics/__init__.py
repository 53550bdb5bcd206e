"""Step 2: what the evidence shows, in numbers."""
