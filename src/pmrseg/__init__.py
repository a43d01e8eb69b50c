"""PMR Segment's library. Research software, not a certified medical device.

The public names are listed in `__init__.pyi`. They load on first use, so that importing this
package does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
