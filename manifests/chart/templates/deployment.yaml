{{- $secret := include "usher.mountedSecret" . }}
{{- $settings := or .Values.policy .Values.clientCA }}
{{- $selector := dict "matchLabels" (include "usher.label" . | fromYaml) }}
{{- $reviewsPort := include "usher.reviewsPort" . }}
{{- $adminPort := include "usher.adminPort" . }}
{{- if eq $reviewsPort $adminPort }}
{{- fail (printf "ports.reviews and ports.admin must differ, but both are %s" $adminPort) }}
{{- end }}
{{- if eq (get (.Values.podLabels | default dict) "control-plane") "controller-manager" }}
{{- fail "podLabels: Kueue's Service selects control-plane=controller-manager, and would route its admission requests to these Pods" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kueue-usher
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "usher.label" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      {{- /* With host ports, a new replica may be unschedulable until an old one has released its node. */}}
      maxUnavailable: {{ if and .Values.hostNetwork (gt (int .Values.replicas) 1) }}1{{ else }}0{{ end }}
  selector:
    {{- toYaml $selector | nindent 4 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector.matchLabels (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: kueue-usher
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- if or .Values.dnsPolicy .Values.hostNetwork }}
      dnsPolicy: {{ .Values.dnsPolicy | default "ClusterFirstWithHostNet" }}
      {{- end }}
      # The server drains its connections and exits within 25 s, so it needs no preStop hook.
      terminationGracePeriodSeconds: 30
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: server
          image: {{ include "usher.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            {{- if .Values.register }}
            - --register
            {{- end }}
            - --kueue-namespace={{ .Release.Namespace }}
            {{- /* Omitted for the default ports, so that extraArgs may set these flags, which cannot be repeated. */}}
            {{- if ne $reviewsPort "9443" }}
            - --listen=:{{ $reviewsPort }}
            {{- end }}
            {{- if ne $adminPort "8080" }}
            - --admin-listen=:{{ $adminPort }}
            {{- end }}
            {{- with .Values.kueueVersion }}
            - {{ printf "--kueue-version=%s" . | quote }}
            {{- end }}
            {{- if .Values.shadow }}
            - --shadow
            {{- end }}
            {{- if $secret }}
            - --tls-cert=/etc/kueue-usher/tls/tls.crt
            - --tls-key=/etc/kueue-usher/tls/tls.key
            {{- end }}
            {{- if .Values.policy }}
            - --policy=/etc/kueue-usher/settings/policy.yaml
            {{- end }}
            {{- if .Values.clientCA }}
            - --client-ca=/etc/kueue-usher/settings/client-ca.crt
            {{- end }}
            {{- range .Values.jobControllers }}
            - {{ printf "--job-controller=%s" . | quote }}
            {{- end }}
            {{- with .Values.maxBodyMiB }}
            - --max-body-mib={{ int . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: reviews
              containerPort: {{ $reviewsPort }}
            - name: admin
              containerPort: {{ $adminPort }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            periodSeconds: 10
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $secret $settings }}
          {{- /* Mounts directories, because the kubelet never updates a subPath mount. */}}
          volumeMounts:
            {{- if $secret }}
            - name: tls
              mountPath: /etc/kueue-usher/tls
              readOnly: true
            {{- end }}
            {{- if $settings }}
            - name: settings
              mountPath: /etc/kueue-usher/settings
              readOnly: true
            {{- end }}
      volumes:
        {{- if $secret }}
        - name: tls
          secret:
            secretName: {{ quote $secret }}
        {{- end }}
        {{- if $settings }}
        - name: settings
          configMap:
            name: kueue-usher
        {{- end }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $selector) | toYaml | indent 10 | trim }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
