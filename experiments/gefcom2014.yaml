# The wind track of the Global Energy Forecasting Competition 2014, by its rules: ten zones, each month of 2013
# forecast from the weather alone, by models trained on everything before it.
#
#   tuner study gefcom2014.yaml --data power.csv --known runs.csv --name gefcom
#   tuner backtest gefcom --retrain 1mo --json
#
# The data is the appendix of Hong et al. 2016, doi:10.1016/j.ijforecast.2016.02.001, and is not shipped.
# docs/schedule.md shows how to make the two files from it.
site: zone
capacity: 1
issue: "00:00"
horizon: 1h..24h
set: weather
metric: pinball
split: {test_from: 2013-01-01}
