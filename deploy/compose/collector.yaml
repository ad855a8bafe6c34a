# Prints the spans. Put your tracing system's exporter in the place of debug.
receivers:
  otlp:
    protocols:
      http: {endpoint: "0.0.0.0:4318"}
exporters:
  debug: {verbosity: normal}
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [debug]}
