{{/* Nothing here names the release or Helm, since install.yaml is rendered from the same templates. */}}
{{- define "usher.label" -}}
app.kubernetes.io/name: kueue-usher
{{- end }}

{{/* The Secret to mount; empty if the server manages its own certificates. */}}
{{- define "usher.mountedSecret" -}}
{{- if and .Values.certManager.enabled .Values.tls.existingSecret }}
{{- fail "set certManager.enabled or tls.existingSecret, not both" }}
{{- else if .Values.certManager.enabled -}}
kueue-usher-tls
{{- else if .Values.tls.existingSecret }}
{{- .Values.tls.existingSecret }}
{{- else if not .Values.register }}
{{- fail "with register=false the server issues no certificates: set certManager.enabled or tls.existingSecret" }}
{{- end }}
{{- end }}

{{- define "usher.image" -}}
{{- if .Values.image.digest }}
{{- printf "%s@%s" .Values.image.repository .Values.image.digest }}
{{- else }}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{/* `helm upgrade --reuse-values` from a chart without `ports` leaves it unset, so the defaults are repeated here. */}}
{{- define "usher.reviewsPort" -}}
{{- (.Values.ports).reviews | default 9443 | int }}
{{- end }}

{{- define "usher.adminPort" -}}
{{- (.Values.ports).admin | default 8080 | int }}
{{- end }}
