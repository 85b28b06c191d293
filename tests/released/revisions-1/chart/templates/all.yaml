apiVersion: v1
kind: ConfigMap
metadata:
  name: app
  annotations: {kubectl-applyset/failed-when: "jsonpath={.data.tag}=broken"}
data: {tag: "{{ .Values.tag }}", build: "{{ .Values.build }}", revision: "{{ .Release.Revision }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: "{{ .Values.password }}"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "notice-{{ .Values.tag }}"
  annotations: {helm.sh/hook: "pre-rollback,pre-delete", helm.sh/hook-delete-policy: hook-succeeded}
