version: "2"

run:
  tests: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - funlen
    - gocheckcompilerdirectives
    - gochecknoglobals
    - gochecknoinits
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        one-way-to-do-it:
          deny:
            - {pkg: github.com/stretchr/testify, desc: use testing and go-cmp}
            - {pkg: github.com/onsi, desc: use testing and go-cmp}
            - {pkg: github.com/pkg/errors, desc: use errors and fmt.Errorf}
    forbidigo:
      forbid:
        - pattern: ^os\.(Getenv|LookupEnv|Environ|ExpandEnv)$
          msg: read the environment in cmd or internal/cli, and pass settings down
        - pattern: ^(fmt\.Print(f|ln)?|print(ln)?)$
          msg: write to a writer that the caller gives, or log
    funlen:
      lines: 70
      statements: -1
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-naming
  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # Tables make tests long, and TestMain shares its servers through variables.
      - path: _test\.go$
        linters: [funlen, gocognit, gochecknoglobals, forbidigo]
      # Programs and the CLI's commands turn the environment into settings.
      - path: ^(cmd|hack|internal/cli)/
        linters: [forbidigo]
        text: read the environment

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fleet/fleet]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
