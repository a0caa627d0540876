"""A model that stays loaded, for typed text. Importing `client` or `messages` does not load torch."""
