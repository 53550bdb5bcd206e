"""One module for each topic of the page, with its words, tables and figures."""
