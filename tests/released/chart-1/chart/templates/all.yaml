apiVersion: v1
kind: Secret
metadata:
  name: "{{ .Release.Name }}-login"
  annotations: {helm.sh/hook: pre-install}
stringData: {password: "{{ randAlpha 20 }}"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "{{ .Release.Name }}-app"
  annotations: {kubectl-applyset/failed-when: "jsonpath={.data.state}=broken"}
data: {state: "{{ .Values.state }}", install: "{{ .Release.IsInstall }}"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: "{{ .Release.Name }}-seed"
  annotations: {helm.sh/hook: post-install}
