"""Masks in files: reading and writing each format, and working out what the numbers mean."""
