"""Arguments, progress and exit codes. Heavy imports wait inside the commands, so that help is instant."""
