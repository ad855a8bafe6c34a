{{- range $name, $service := include "keyprint.services" . | fromYaml }}
{{- $component := dict "root" $ "name" $name "service" $service "args" (list $name) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "keyprint.metadata" $component | nindent 2 }}
spec:
  {{- if not $service.autoscaling.enabled }}
  replicas: {{ $service.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "keyprint.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "keyprint.selector" $component | nindent 8 }}
        {{- with $service.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $service.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - maxSkew: 1
          topologyKey: {{ . }}
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "keyprint.selector" $component | nindent 14 }}
        {{- end }}
      {{- include "keyprint.pod" $component | nindent 6 }}
          ports:
            - {name: metrics, containerPort: 9464}
            {{- if $service.http }}
            - {name: http, containerPort: 8080}
          # Until the endpoints no longer list the pod.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            # Through an outage, a pod with routes stays listed: it answers 503 with Retry-After, and takes typing without Redis.
            httpGet: {path: {{ ternary "/healthz" "/readyz" $service.http }}, port: metrics}
            timeoutSeconds: 3
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "keyprint.metadata" $component | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "keyprint.selector" $component | nindent 6 }}
{{- end }}
{{- with .Values.scoring.policy }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "keyprint.name" $ }}-{{ include "keyprint.policyName" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "keyprint.selector" (dict "root" $ "name" "scorer") | nindent 4 }}
immutable: true
data:
  policy.json: {{ quote . }}
{{- end }}
