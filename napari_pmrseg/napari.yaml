name: napari-pmrseg
display_name: PMR Segment
visibility: public
categories: ["Segmentation", "Annotation", "Measurement"]
contributions:
  commands:
    - id: napari-pmrseg.panel
      title: Segment, correct and improve
      python_name: napari_pmrseg.contributions.dock:Panel
    - id: napari-pmrseg.library
      title: Model library
      python_name: napari_pmrseg.contributions.library:ModelLibrary
    - id: napari-pmrseg.retina
      title: Open a sample retina
      python_name: napari_pmrseg.contributions.samples:retina
    - id: napari-pmrseg.read
      title: Read DICOM, NIfTI or NRRD
      python_name: napari_pmrseg.contributions.reader:get_reader
    - id: napari-pmrseg.write
      title: Save a mask on its image's grid
      python_name: napari_pmrseg.contributions.writer:write_labels
  widgets:
    - command: napari-pmrseg.panel
      display_name: Segment
    - command: napari-pmrseg.library
      display_name: Model library
      tabify: true
  sample_data:
    - key: retina
      display_name: Retina
      command: napari-pmrseg.retina
  readers:
    - command: napari-pmrseg.read
      filename_patterns: ["*.dcm", "*.dicom", "*.ima", "*.nii", "*.nii.gz", "*.nrrd", "*.nhdr"]
  writers:
    - command: napari-pmrseg.write
      display_name: Mask
      layer_types: ["labels"]
      filename_extensions: [".png", ".tif", ".tiff", ".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".dcm", ".stl"]
