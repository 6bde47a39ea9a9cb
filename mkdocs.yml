site_name: shoal
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_options: {warnings: false}
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tutorials: [tables.md, signals.md, supreme-court.md, questionnaires.md, spikes.md, annealing.md]
  - Methods: [blend.md, additive.md, fourier.md, boltzmann.md, ising.md, ordinal.md, networks.md, classifier.md, separation.md, optimizer.md]
  - Reference: [input.md, commands.md, files.md, saving.md, export.md, cluster.md, format.md, api.md]
  - Results: [benchmarks.md, mnist.md, torii.md]
  - Development: [architecture.md, contributing.md]
