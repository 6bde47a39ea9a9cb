"""What every model of a table shares: targets, weights, dependent rows, splits, scores, intervals.

A fit takes its rows through these steps, in this order:

1. `arguments.open_training_rows` reads the arguments of `fit`, which may name columns of X.
2. `rows.coding.code_columns` learns the schema, and turns X into numbers.
3. `weights.write_out_counts` turns a table of counts into its rows.
4. `target_coding` standardises or numbers y. `decoding` leads back to the user's units.
5. `detection.find_dependence` looks for groups, or an order in time, that nobody declared.
6. `clusters.as_clusters` merges copies, and marks the clusters: the sets of rows that are
   independent of one another.
7. `pooling.pool_rare_levels` forgets the levels that are worth only a row or two.
8. `deriving.derive_columns` adds scores of words and crosses, for an additive model or a blend.
9. `splits` holds out whole clusters, on which `scores` and `intervals` are then measured.

`examples.read_examples` does steps 2 to 8 for the additive models and the blend.
"""
