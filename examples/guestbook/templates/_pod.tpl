{{/* What the two pods share: busybox's web server, run without root, with one script from the ConfigMap. */}}
{{- define "guestbook.container" -}}
image: {{ .Values.image | quote }}
command: [httpd, -f, -p, "8080", -h, /www]
ports:
  - { name: http, containerPort: 8080 }
resources:
  requests: { cpu: 50m, memory: 16Mi }
securityContext:
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "guestbook.pod" -}}
terminationGracePeriodSeconds: 1
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  fsGroup: 1000
  seccompProfile: { type: RuntimeDefault }
volumes:
  - name: script
    configMap: { name: {{ . }}, defaultMode: 0555 }
{{- end }}
