"""Predicting many files, on this computer or on a cluster."""
