"""Prediction and training as plain synchronous functions."""
