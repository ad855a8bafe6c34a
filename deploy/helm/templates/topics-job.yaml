{{- if .Values.kafka.createTopics }}
{{- $component := dict "root" . "name" "topics" "service" .Values.defaults "args" (list "topics" "--create") }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "keyprint.metadata" $component | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "keyprint.selector" $component | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "keyprint.pod" $component | nindent 6 }}
{{- end }}
