{{- $whole := dict "root" . "labels" .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "keyprint.metadata" $whole | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "keyprint.selector" $whole | nindent 6 }}
  endpoints: [{port: metrics, interval: 30s}]
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "keyprint.metadata" $whole | nindent 2 }}
{{- /* Narrowed to this release. */}}
spec: {{- .Files.Get "files/rules.yaml" | replace "job=~\".*keyprint.*\"" (printf "namespace=%q, job=~\"%s-.*\"" .Release.Namespace (include "keyprint.name" .)) | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "keyprint.metadata" (dict "root" . "name" "dashboard" "labels" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  keyprint.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
