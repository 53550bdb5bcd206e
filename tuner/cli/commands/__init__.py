"""One subcommand per module, named as its file."""
