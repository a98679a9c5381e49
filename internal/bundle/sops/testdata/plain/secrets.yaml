apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2-manifest
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: private
data:
  address: db.internal.example
