"""Choosing a device, and making a trained network run quickly on it."""
