# conda env create -f environment.yml && conda activate wrbmlib
# The dependencies are declared in pyproject.toml.
name: wrbmlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - -e .[test]
