version: v2
inputs:
  - directory: schemas
plugins:
  - local: [go, tool, protoc-gen-go]
    out: schemas
    opt: paths=source_relative
