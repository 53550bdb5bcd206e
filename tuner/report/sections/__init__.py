"""Step 3: the words and tables, in a module for each section of the page."""
