"""What is kept on disk: projects and the model library."""
