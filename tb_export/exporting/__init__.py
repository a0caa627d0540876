"""An export from start to finish: plan, run the model, finish and commit."""
