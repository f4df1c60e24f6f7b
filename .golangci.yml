version: "2"
run:
  build-tags: [yarn, yarnsecure, browser]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nilerr, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
