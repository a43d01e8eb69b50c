"""DICOM images, series and segmentations."""
