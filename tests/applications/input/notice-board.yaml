# A small application of our own, so that CI can run this suite with no outside input.
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-board
data:
  index.html: Nothing new today.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-board
spec:
  replicas: 1
  selector:
    matchLabels:
      app: demo-board
  template:
    metadata:
      labels:
        app: demo-board
    spec:
      containers:
        - name: board
          image: nginx:1.27
          volumeMounts:
            - name: pages
              mountPath: /usr/share/nginx/html
      volumes:
        - name: pages
          configMap:
            name: demo-board
