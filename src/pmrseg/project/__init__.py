"""The work that is kept on disk beside a folder of images."""
