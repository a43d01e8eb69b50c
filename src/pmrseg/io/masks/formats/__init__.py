"""The formats that only masks have, and how their segments are laid on an image."""
