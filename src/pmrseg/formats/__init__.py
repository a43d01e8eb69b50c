"""Image and mask files, in and out."""
