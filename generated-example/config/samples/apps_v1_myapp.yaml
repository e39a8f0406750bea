apiVersion: apps.example.com/v1
kind: MyApp
metadata:
  name: myapp-sample
spec:
  replicas: 2
  image: nginx:1.22
  port: 80
