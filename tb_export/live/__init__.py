"""A model that stays loaded, for typed text. Only `model`, `lens` and `rows` import torch."""
