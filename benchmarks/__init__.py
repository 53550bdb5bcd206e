"""Speed beside other tools. Each public module has `main(quick)`, and prints Markdown tables."""
