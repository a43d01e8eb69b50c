"""Measurements of masks, and the tables and the report that hold them."""
