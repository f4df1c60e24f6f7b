version: "2"
run:
  build-tags: [yarn, yarnsecure, yarnmatrix, browser, examples]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    # These rules hold the layers that docs/architecture.md describes. Tests may import anything.
    depguard:
      rules:
        # The spec-driven master reaches a cluster only through the public packages.
        app:
          list-mode: lax
          files:
            - "**/internal/app/**"
            - "!$test"
          deny:
            - pkg: github.com/bobbin/bobbin/internal/cli
            - pkg: github.com/bobbin/bobbin/internal/embedded
            - pkg: github.com/bobbin/bobbin/internal/hadoop
            - pkg: github.com/bobbin/bobbin/internal/testing
            - pkg: github.com/bobbin/bobbin/internal/transport
            - pkg: github.com/bobbin/bobbin/am/amtest
        # The embedded cluster shares only the wire format, the tokens and the names of rotated logs with its clients.
        embedded:
          list-mode: lax
          files:
            - "**/internal/embedded/**"
            - "!$test"
          allow:
            - github.com/bobbin/bobbin/records
            - github.com/bobbin/bobbin/internal/embedded
            - github.com/bobbin/bobbin/internal/hadoop/tokens
            - github.com/bobbin/bobbin/internal/logs/rotation
            - github.com/bobbin/bobbin/internal/transport/rest/wire
            - github.com/bobbin/bobbin/internal/web
            - github.com/bobbin/bobbin/internal/archive
            - github.com/bobbin/bobbin/internal/clock
            - github.com/bobbin/bobbin/internal/filetree
            - github.com/bobbin/bobbin/internal/httpapi
            - github.com/bobbin/bobbin/internal/jsonlines
            - github.com/bobbin/bobbin/internal/lazyregexp
            - github.com/bobbin/bobbin/internal/proctree
            - github.com/bobbin/bobbin/internal/retry
            - github.com/bobbin/bobbin/internal/scriptfile
            - github.com/bobbin/bobbin/internal/units
            - github.com/bobbin/bobbin/internal/xmlfile
            - github.com/bobbin/bobbin/internal/yamlfile
          deny:
            - pkg: github.com/bobbin/bobbin
        # The transports stand below the public clients.
        transport:
          list-mode: lax
          files:
            - "**/internal/transport/**"
            - "!$test"
          allow:
            - github.com/bobbin/bobbin/records
            - github.com/bobbin/bobbin/internal/hadoop
            - github.com/bobbin/bobbin/internal/transport
            - github.com/bobbin/bobbin/internal/clock
            - github.com/bobbin/bobbin/internal/httpapi
            - github.com/bobbin/bobbin/internal/jsonlines
            - github.com/bobbin/bobbin/internal/lazyregexp
            - github.com/bobbin/bobbin/internal/retry
            - github.com/bobbin/bobbin/internal/units
            - github.com/bobbin/bobbin/internal/yamlfile
          deny:
            - pkg: github.com/bobbin/bobbin
        # Each of these takes options of its own, and knows nothing of a site.
        hadoop:
          list-mode: lax
          files:
            - "**/internal/hadoop/**"
            - "!$test"
          allow:
            - github.com/bobbin/bobbin/records
            - github.com/bobbin/bobbin/internal/hadoop
            - github.com/bobbin/bobbin/internal/clock
            - github.com/bobbin/bobbin/internal/httpapi
            - github.com/bobbin/bobbin/internal/jsonlines
            - github.com/bobbin/bobbin/internal/lazyregexp
            - github.com/bobbin/bobbin/internal/retry
            - github.com/bobbin/bobbin/internal/units
            - github.com/bobbin/bobbin/internal/xmlfile
            - github.com/bobbin/bobbin/internal/yamlfile
          deny:
            - pkg: github.com/bobbin/bobbin
        # These ask a site what its cluster can do, and use no transport directly.
        files:
          list-mode: lax
          files:
            - "**/internal/journal/**"
            - "**/internal/logs/**"
            - "**/internal/results/**"
            - "**/internal/staging/**"
            - "!$test"
          allow:
            - github.com/bobbin/bobbin/nmclient
            - github.com/bobbin/bobbin/records
            - github.com/bobbin/bobbin/rmclient
            - github.com/bobbin/bobbin/internal/hadoop
            - github.com/bobbin/bobbin/internal/journal
            - github.com/bobbin/bobbin/internal/logs
            - github.com/bobbin/bobbin/internal/results
            - github.com/bobbin/bobbin/internal/staging
            - github.com/bobbin/bobbin/internal/transport/site
            - github.com/bobbin/bobbin/internal/archive
            - github.com/bobbin/bobbin/internal/clock
            - github.com/bobbin/bobbin/internal/filetree
            - github.com/bobbin/bobbin/internal/httpapi
            - github.com/bobbin/bobbin/internal/jsonlines
            - github.com/bobbin/bobbin/internal/lazyregexp
            - github.com/bobbin/bobbin/internal/plaintext
            - github.com/bobbin/bobbin/internal/retry
            - github.com/bobbin/bobbin/internal/tempfile
            - github.com/bobbin/bobbin/internal/units
            - github.com/bobbin/bobbin/internal/yamlfile
          deny:
            - pkg: github.com/bobbin/bobbin
        # What both servers share knows neither of them.
        web:
          list-mode: lax
          files:
            - "**/internal/web/**"
            - "!$test"
          allow:
            - github.com/bobbin/bobbin/records
            - github.com/bobbin/bobbin/internal/web
            - github.com/bobbin/bobbin/internal/clock
            - github.com/bobbin/bobbin/internal/httpapi
            - github.com/bobbin/bobbin/internal/jsonlines
            - github.com/bobbin/bobbin/internal/lazyregexp
            - github.com/bobbin/bobbin/internal/plaintext
            - github.com/bobbin/bobbin/internal/retry
            - github.com/bobbin/bobbin/internal/units
            - github.com/bobbin/bobbin/internal/yamlfile
          deny:
            - pkg: github.com/bobbin/bobbin
        # The doctor looks at a site as a client does.
        doctor:
          list-mode: lax
          files:
            - "**/internal/doctor/**"
            - "!$test"
          deny:
            - pkg: github.com/bobbin/bobbin/internal/cli
            - pkg: github.com/bobbin/bobbin/internal/embedded
            - pkg: github.com/bobbin/bobbin/internal/testing
        # Any other folder under internal holds a small shared helper.
        helpers:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/app/**"
            - "!**/internal/cli/**"
            - "!**/internal/doctor/**"
            - "!**/internal/embedded/**"
            - "!**/internal/hadoop/**"
            - "!**/internal/journal/**"
            - "!**/internal/logs/**"
            - "!**/internal/results/**"
            - "!**/internal/staging/**"
            - "!**/internal/testing/**"
            - "!**/internal/transport/**"
            - "!**/internal/web/**"
            - "!$test"
          allow:
            - github.com/bobbin/bobbin/records
            - github.com/bobbin/bobbin/internal/clock
            - github.com/bobbin/bobbin/internal/httpapi
            - github.com/bobbin/bobbin/internal/jsonlines
            - github.com/bobbin/bobbin/internal/lazyregexp
            - github.com/bobbin/bobbin/internal/retry
            - github.com/bobbin/bobbin/internal/units
            - github.com/bobbin/bobbin/internal/yamlfile
          deny:
            - pkg: github.com/bobbin/bobbin
        # The public packages know neither system. Only amtest may start the embedded cluster.
        library:
          list-mode: lax
          files:
            - "$all"
            - "!**/internal/**"
            - "!**/cmd/**"
            - "!**/am/amtest/**"
            - "!$test"
          deny:
            - pkg: github.com/bobbin/bobbin/internal/app
            - pkg: github.com/bobbin/bobbin/internal/cli
            - pkg: github.com/bobbin/bobbin/internal/embedded
            - pkg: github.com/bobbin/bobbin/internal/web
        # Test drivers stay out of the product, and nothing but the program imports the command line.
        shipped:
          list-mode: lax
          files:
            - "$all"
            - "!**/internal/testing/**"
            - "!**/cmd/**"
            - "!$test"
          deny:
            - pkg: github.com/bobbin/bobbin/internal/cli
            - pkg: github.com/bobbin/bobbin/internal/testing
        # The cores, and all that they import, do no I/O.
        cores:
          list-mode: strict
          files:
            - "**/internal/app/api/*.go"
            - "**/internal/journal/*.go"
            - "**/internal/app/kv/*.go"
            - "**/internal/app/reconcile/*.go"
            - "**/internal/app/skein/saved/*.go"
            - "**/internal/app/spec/*.go"
            - "**/internal/app/tasks/*.go"
            - "**/internal/embedded/scheduler/*.go"
            - "**/internal/jsonlines/*.go"
            - "**/internal/units/*.go"
            - "**/operations/*.go"
            - "!$test"
          allow:
            - bufio$
            - bytes
            - cmp
            - container/
            - encoding/json
            - errors
            - fmt
            - hash/fnv
            - io$
            - io/fs
            - iter
            - maps
            - math
            - regexp
            - slices
            - strconv
            - strings
            - sync$
            - time
            - unicode
            - github.com/google/btree
            - github.com/bobbin/bobbin/operations
            - github.com/bobbin/bobbin/records
            - github.com/bobbin/bobbin/internal/app/api$
            - github.com/bobbin/bobbin/internal/journal$
            - github.com/bobbin/bobbin/internal/app/reconcile$
            - github.com/bobbin/bobbin/internal/app/spec$
            - github.com/bobbin/bobbin/internal/app/tasks$
            - github.com/bobbin/bobbin/internal/jsonlines
            - github.com/bobbin/bobbin/internal/lazyregexp
            - github.com/bobbin/bobbin/internal/units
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
