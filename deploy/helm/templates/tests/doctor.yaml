{{- $component := dict "root" . "name" "doctor" "service" .Values.defaults "args" (list "doctor") }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "keyprint.metadata" $component | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "keyprint.pod" $component | nindent 2 }}
