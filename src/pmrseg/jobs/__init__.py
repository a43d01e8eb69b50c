"""Work that runs in a child process, so that the viewer never imports torch."""
