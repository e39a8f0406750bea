apiVersion: platform.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  serverRef: main
  name: orders
  deletionPolicy: Delete
