version: 2
project_name: noderota

# The binary for operators. The image and the chart are published by the release workflow.
builds:
  - main: ./cmd/noderota
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/noderota/noderota/internal/cli.stampedVersion={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md]

checksum:
  name_template: checksums.txt

changelog:
  use: git
  sort: asc

release:
  prerelease: auto
