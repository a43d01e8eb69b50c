# The tools that build the installer. None of them goes into it.
name: pmr-segment-installer
channels: [conda-forge]
dependencies: [python=3.14, conda-index, constructor, numpy, pillow, safetensors, uv]
