# The bundled farm, used when no data is named. Data by ENGIE: see README.md in this folder.
data: la-haute-borne.parquet
columns:
  time: time
  target: energy_kwh
  wind_speed: wind_speed
  wind_direction: wind_direction
capacity: 1366.6667  # four turbines of 2,050 kW, as kWh per 10 minutes
