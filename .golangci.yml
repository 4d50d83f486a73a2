version: "2"
run:
  build-tags: [cluster, long]
linters:
  default: standard
  enable: [errorlint, gocritic, intrange, misspell, modernize, nolintlint, revive, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
