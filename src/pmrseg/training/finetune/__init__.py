"""One round of fine-tuning, from holding cases out to the verdict."""
