{{- $policy := .Values.networkPolicy }}
{{- $anyPod := list (dict "namespaceSelector" dict) }}
{{- range $name, $service := include "keyprint.services" . | fromYaml }}
{{- $component := dict "root" $ "name" $name }}
---
apiVersion: v1
kind: Service
metadata: {{- include "keyprint.metadata" $component | nindent 2 }}
spec:
  selector: {{- include "keyprint.selector" $component | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
    {{- if $service.http }}
    - {name: http, port: 8080, targetPort: http, appProtocol: {{ if $service.tlsSecret }}https{{ else }}http{{ end }}}
    {{- end }}
{{- with $service.ingress }}{{ if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "keyprint.metadata" $component | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "keyprint.name" $ }}-{{ $name }}, port: {name: http}}
{{- end }}{{ end }}
{{- if $policy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "keyprint.metadata" $component | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "keyprint.selector" $component | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: metrics}]
      from: {{- toYaml ($policy.metricsFrom | default $anyPod) | nindent 8 }}
    {{- if $service.http }}
    - ports: [{port: http}]
      from: {{- toYaml ($policy.apiFrom | default $anyPod) | nindent 8 }}
    {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
