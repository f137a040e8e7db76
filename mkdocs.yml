site_name: logitstat
site_description: Logistic regression for people who must explain and defend the result.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [style.css]
exclude_docs: "*.py"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - Start: index.md
  - Fitting:
      - formulas.md
      - models.md
      - risks.md
      - splines.md
      - weights.md
      - missing_values.md
      - surveys.md
      - clustered.md
      - messages.md
      - choosing.md
      - dask.md
      - sklearn.md
  - After the fit:
      - results.md
      - tests.md
      - effects.md
      - diagnostics.md
      - evaluation.md
      - validation.md
      - tables.md
      - plots.md
      - paper.md
      - saving.md
      - scorecards.md
  - Reference:
      - support.md
      - porting.md
      - datasets.md
      - performance.md
      - architecture.md
      - api.md
