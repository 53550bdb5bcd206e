"""Step 4: put the sections in order, and write the page with its files."""
