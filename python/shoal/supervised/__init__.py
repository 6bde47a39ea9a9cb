"""What every model of a table shares: targets, weights, dependent rows, splits, scores, intervals.

A fit takes its rows through these steps, in this order:

1. `opening.open_training_rows` reads the arguments of `fit`, which may name columns of X.
2. `weights.write_out_counts` turns a table of counts into its rows.
3. `targets` encodes y.
4. `detection.find_dependence` looks for groups, or an order in time, that nobody declared.
5. `clusters.as_clusters` merges copies, and marks the clusters: the sets of rows that are
   independent of one another.
6. `splits` holds out whole clusters, on which `scores` and `intervals` are then measured.
"""
