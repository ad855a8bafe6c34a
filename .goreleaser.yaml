# goreleaser release --snapshot --clean builds the archives in dist/.
version: 2
project_name: keyprint
builds:
  - main: ./cmd/keyprint
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    targets: [linux_amd64, linux_arm64, darwin_arm64, windows_amd64]
archives:
  - name_template: "keyprint_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [README.md, CHANGELOG.md, docs/*, schemas/*.yaml, schemas/*.json, schemas/*.proto]
    format_overrides: [{goos: windows, formats: [zip]}]
changelog: {disable: true}
