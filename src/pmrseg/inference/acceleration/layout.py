"""How feature maps and kernels are laid out in each device's memory."""

import torch


def memory_format(device: torch.device) -> torch.memory_format:
    """Choose channels-last where it is both faster and known to be right.

    On Apple GPUs it has given crashes and silently wrong results in batch norm, pooling and
    convolution (pytorch issues 175189, 175190 and 192212).
    """
    if device.type in ("cpu", "cuda"):
        return torch.channels_last
    return torch.contiguous_format
