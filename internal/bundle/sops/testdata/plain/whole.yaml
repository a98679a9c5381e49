apiVersion: v1
kind: ConfigMap
metadata:
  name: whole
data:
  password: hunter2-whole
