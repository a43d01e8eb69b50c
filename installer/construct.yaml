# What the installer holds and says, for all three systems. build.py sets the variables.
name: PMR-Segment
version: {{ environ["PMRSEG_VERSION"] }}
company: The PMR Segment developers
uninstall_name: PMR Segment
reverse_domain_identifier: org.pmr-segment
installer_type: pkg  # [osx]

channels:
  - {{ environ["PMRSEG_CHANNEL"] }}
  - conda-forge
specs:
  - pmr-segment
  - pip  # the advice of `pmrseg doctor` uses it
  # Qt needs these, and many desktops lack them. launch.py loads them.
  - xcb-util-cursor  # [linux]
  - xcb-util-keysyms  # [linux]
  - xcb-util-wm  # [linux]
# These come with Python, are under the GPL, and are not used.
exclude:  # [unix]
  - readline  # [unix]
  - ld_impl_linux-64  # [linux]
virtual_specs:  # [unix]
  - __glibc>=2.34  # [linux]
  - __osx>=14  # [osx]
menu_packages:
  - pmr-segment

license_file: terms.txt
extra_files:
  - terms.txt
  - qt-licence.txt
icon_image: icon.png
welcome_image: ""  # [osx]
welcome_image_text: PMR Segment
header_image_text: PMR Segment
welcome_text: ""  # [osx]
readme_text: ""  # [osx]
conclusion_text: |
  PMR Segment is installed.
  To start it, click the PMR Segment icon among your applications.

default_prefix: $HOME/.local/opt/pmr-segment  # [linux]
default_prefix: '%LOCALAPPDATA%\Programs\PMR-Segment'  # [win]
default_prefix_domain_user: '%LOCALAPPDATA%\Programs\PMR-Segment'  # [win]
default_location_pkg: Library  # [osx]
check_path_spaces: false

# Leave the computer's other Pythons as they are.
initialize_conda: false
register_envs: false
register_python: false
