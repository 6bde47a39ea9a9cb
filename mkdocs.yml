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
            docstring_style: numpy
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
  - Start here: [install.md, glossary.md]
  - Guides:
      - guides/tables.md
      - guides/pricing.md
      - guides/periods.md
      - guides/questionnaires.md
      - guides/spikes.md
      - guides/votes.md
      - guides/qubo.md
      - guides/deploy.md
      - guides/papers.md
  - Reference, by model: [blend.md, additive.md, fourier.md, signals.md, ising.md, ordinal.md, mixed.md, networks.md, boltzmann.md, annealing.md, classifier.md, separation.md]
  - Reference, for all models: [input.md, dependence.md, commands.md, files.md, saving.md, export.md, cluster.md, format.md, optimizer.md, api.md]
  - Results: [benchmarks.md, mnist.md, torii.md]
  - Development: [architecture.md, extending.md, contributing.md]
