"""From readings to a regular series of the farm, with what cannot be true blanked."""
