{{- if .Values.register }}
{{- range list (list "Mutating" "kueue-usher") (list "Mutating" "zz-kueue-usher") (list "Validating" "kueue-usher") }}
---
# The server adds the webhooks once it is serving. Even an empty `webhooks` key here would remove them at each apply.
apiVersion: admissionregistration.k8s.io/v1
kind: {{ first . }}WebhookConfiguration
metadata:
  name: {{ last . }}
  labels:
    {{- include "usher.label" $ | nindent 4 }}
{{- end }}
{{- end }}
