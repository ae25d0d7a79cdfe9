site_name: rbsrisea
site_description: Online classification of imbalanced streams whose concepts come back
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false  # the site loads nothing from outside
  palette: { primary: blue grey, accent: indigo }
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [tables.css]
nav:
  - Start: index.md
  - Guides:
      - Serve a model: payments.md
      - Watch sensors: sensors.md
      - Compare methods: comparing.md
      - Write your own: own-method.md
      - Pitfalls: pitfalls.md
  - The model:
      - Using it: model.md
      - How it works: how-it-works.md
      - Benchmarks: benchmarks.md
      - Internals: internals.md
  - Reference:
      - inputs.md
      - files.md
      - streams.md
      - evaluation.md
      - alerts.md
      - cli.md
      - serving.md
      - deployment.md
      - checkpoints.md
      - cluster.md
      - api.md
      - glossary.md
  - Published methods:
      - published.md
      - paper.md
      - sampling.md
      - bibliography.md

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 4 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
