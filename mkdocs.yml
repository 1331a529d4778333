site_name: geo-gym
# Plain file names let the built site be read from a folder, without a server.
use_directory_urls: false

theme:
  name: material
  font: false # web fonts would come from another host
  features: [content.code.copy, navigation.sections]
extra:
  generator: false

nav:
  - Reference:
      - Settings: reference/settings.md
      - geo_env: reference/geo_env.md
      - geo_agents: reference/geo_agents.md
      - geo_training: reference/geo_training.md

hooks: [docs/reference/settings_tables.py]
exclude_docs: |
  /reference/*.py
  __pycache__/

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, training]
          options:
            docstring_style: null # docstrings are plain Markdown
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
