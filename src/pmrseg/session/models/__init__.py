"""Predicting, fine-tuning and sharing models in the background."""
