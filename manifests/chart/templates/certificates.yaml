{{- if not (include "usher.mountedSecret" .) }}
# The server populates this Secret. The chart creates it because RBAC cannot restrict `create` to one name.
apiVersion: v1
kind: Secret
metadata:
  name: kueue-usher-tls
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
type: Opaque
{{- else if .Values.certManager.enabled }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: kueue-usher-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
spec:
  selfSigned: {}
---
# A long-lived CA, so that renewing the serving certificate does not change the caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: kueue-usher-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
spec:
  isCA: true
  commonName: kueue-usher-ca
  secretName: kueue-usher-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: kueue-usher-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: kueue-usher-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
spec:
  ca:
    secretName: kueue-usher-ca
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: kueue-usher
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
spec:
  secretName: kueue-usher-tls
  dnsNames:
    - kueue-usher.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    {{- .Values.certManager.issuerRef | default (dict "kind" "Issuer" "name" "kueue-usher-ca") | toYaml | nindent 4 }}
{{- end }}
