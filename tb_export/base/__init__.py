"""Arrays, sampling, threads, progress and wording: helpers that know nothing of models or runs."""
