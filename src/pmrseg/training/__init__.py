"""Training a network: sampling, augmentation, losses and the loop."""
