"""Model files: their cards, their weights, and the library that lists them."""
