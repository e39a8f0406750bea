apiVersion: platform.example.com/v1
kind: PostgresServer
metadata:
  name: main
spec:
  host: localhost
  port: 5432
  adminSecretRef:
    namespace: default
    name: postgres-admin
