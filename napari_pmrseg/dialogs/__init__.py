"""The windows that open beside the panel."""
