"""Find a model and its tokenizer, and load its weights."""
