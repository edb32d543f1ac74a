{{- if .Values.networkPolicy.enabled }}
{{- if .Values.hostNetwork }}
{{- fail "set networkPolicy.enabled or hostNetwork, not both: most network plugins apply no NetworkPolicy to host-network Pods" }}
{{- end }}
{{- if not .Values.networkPolicy.apiServer }}
{{- fail "set networkPolicy.apiServer to the peers that the API server calls from: an empty list would allow ingress from every source" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kueue-usher
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "usher.label" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- toYaml .Values.networkPolicy.apiServer | nindent 8 }}
      ports:
        - port: {{ include "usher.reviewsPort" . }}
        # For an administrator's requests through the API server's proxy.
        - port: {{ include "usher.adminPort" $ }}
    {{- with .Values.networkPolicy.metrics }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - port: {{ include "usher.adminPort" $ }}
    {{- end }}
{{- end }}
