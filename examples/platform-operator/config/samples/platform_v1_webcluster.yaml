apiVersion: platform.example.com/v1
kind: WebCluster
metadata:
  name: shop
spec:
  version: "1.22"
  replicas: 2
  storage:
    size: 1Gi
  config: |
    location = /hello { return 200 "Hello\n"; }
