"""Workers on Ray: a private one on this machine, or the user's cluster."""
