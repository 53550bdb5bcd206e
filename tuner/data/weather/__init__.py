"""The files given as --known: which `columns` they have, `reading` them, and the `runs` that they hold."""
