"""The small types and helpers that every feature shares."""
