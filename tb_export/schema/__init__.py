"""What a run's tables and arrays mean: columns, layer names, kinds of token and bins of attention."""
