site_name: scoresweep
site_dir: out/site
use_directory_urls: false  # so that the pages also open from the disk
theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from another site

# With --strict, any of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to guides:
      - how-to/evaluate-a-model.md
      - how-to/choose-a-threshold.md
      - how-to/compare-models.md
      - how-to/schedule-a-job.md
      - how-to/monitor-without-labels.md
      - how-to/explain-errors.md
      - how-to/late-labels.md
      - how-to/blocked-rows.md
      - how-to/evaluate-per-card.md
      - how-to/many-classes.md
      - how-to/confidence-intervals.md
      - how-to/share-a-report.md
      - how-to/query-a-database.md
      - how-to/evaluate-large-logs.md
      - how-to/merge-results.md
      - how-to/training.md
  - Reference:
      - reference/commands.md
      - reference/options.md
      - reference/job-file.md
      - reference/python.md
      - reference/metrics.md
      - reference/input.md
      - reference/file-formats.md
      - reference/json.md
      - reference/stored-formats.md
  - Internals:
      - architecture.md
      - internals/methods.md
      - internals/measured-rates.md
      - internals/performance.md
