"""From files to readings: a time, a turbine and the measurements of each line."""
