"""From files to the table that models see: `reading`, `cleaning`, `inputs` and `weather`, then `split`.

`table.build_table` takes a study's data through them, as its `experiment` says. `learning` and `fitting`
settle what that leaves open into a `recipe`, which takes any later file through the same steps. At a fixed
horizon a row is a time; in a `schedule` it is a site, an issue time and a time.
"""
