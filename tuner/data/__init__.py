"""From a file to the table that models see: `reading`, `cleaning`, `inputs`, then `split`.

`table.load_table` takes a study's data through them, as its `experiment` says. `learning` settles what that
leaves open into a `recipe`, which takes any later file through the same steps.
"""
