{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kueue-usher
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # An unready replica receives no traffic, so it must not block a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "usher.label" . | nindent 6 }}
{{- end }}
