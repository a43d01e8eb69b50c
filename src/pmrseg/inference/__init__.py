"""Prediction: preprocessing, tiling, test-time augmentation and evaluation."""
