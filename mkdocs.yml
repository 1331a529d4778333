site_name: GEO Gym
# Plain file names let the built site be read from a folder, without a server.
use_directory_urls: false

theme:
  name: material
  font: false # web fonts would come from another host
  features: [content.code.copy, navigation.sections]
extra:
  generator: false

nav:
  - Start: index.md
  - Tutorials:
      - tutorials/first-agent.md
      - tutorials/compare.md
      - tutorials/own-engine.md
      - tutorials/improve-a-page.md
  - Concepts: concepts.md
  - Environments:
      - environments/edit.md
      - environments/live.md
      - environments/text.md
      - environments/parallel.md
      - environments/simulator.md
      - environments/replay.md
      - environments/retrieval.md
      - environments/libraries.md
  - Guides:
      - guides/agents.md
      - guides/agenticgeo.md
      - guides/training.md
      - guides/benchmark.md
      - guides/tasks.md
      - guides/engines.md
      - guides/servers.md
      - guides/providers.md
      - guides/vllm.md
      - guides/pages.md
      - guides/fidelity.md
      - guides/scoring.md
  - Results: results.md
  - Reference:
      - Settings: reference/settings.md
      - geo_env: reference/geo_env.md
      - geo_agents: reference/geo_agents.md
      - geo_training: reference/geo_training.md
      - architecture.md

validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}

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
