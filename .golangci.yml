version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocognit
    - gocyclo
    - lll
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 25
    gocyclo:
      min-complexity: 15
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      mode: restricted
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Each assertion is a branch, so a flat test has a high count. gocognit holds its nesting.
      - path: _test\.go
        linters: [gocyclo]
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
