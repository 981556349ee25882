{{- if and (gt (int .Values.replicas) 1) (or (not .Values.settings.store) (ne .Values.volume.accessMode "ReadWriteMany")) }}
{{- fail "several replicas need settings.store, and volume.accessMode: ReadWriteMany" }}
{{- end }}
{{- $scheme := ternary "HTTPS" "HTTP" (ne .Values.tlsSecretName "") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "hallmark.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # An upgrade may migrate the database, which an older server then refuses.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "hallmark.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hallmark.labels" . | nindent 8 }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: hallmark
          image: {{ required "set image to the one that you built from the Containerfile" .Values.image | quote }}
          ports: [{name: http, containerPort: 8080}]
          env:
            {{- range $key, $value := .Values.settings }}
            - name: HALLMARK__{{ upper $key }}
              value: {{ include "hallmark.toml" $value | quote }}
            {{- end }}
            {{- if .Values.tlsSecretName }}
            - {name: HALLMARK__TLS_CERTIFICATE, value: /etc/hallmark/tls/tls.crt}
            - {name: HALLMARK__TLS_KEY, value: /etc/hallmark/tls/tls.key}
            {{- end }}
            - {name: HALLMARK_LOG_FORMAT, value: json}
          {{- with .Values.secretName }}
          envFrom: [{secretRef: {name: {{ . | quote }} } }]
          {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }} }, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }} }, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: http, scheme: {{ $scheme }} }, timeoutSeconds: 10}
          resources: {{ toJson .Values.resources }}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: home, mountPath: /var/lib/hallmark}
            - {name: scratch, mountPath: /tmp}
            {{- if .Values.tlsSecretName }}
            - {name: tls, mountPath: /etc/hallmark/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: home, persistentVolumeClaim: {claimName: {{ .Release.Name | quote }} } }
        - {name: scratch, emptyDir: {}}
        {{- with .Values.tlsSecretName }}
        - {name: tls, secret: {secretName: {{ . | quote }} } }
        {{- end }}
