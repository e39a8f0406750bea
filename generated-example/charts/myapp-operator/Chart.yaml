apiVersion: v2
name: "myapp-operator"
description: Installs the myapp-operator operator and its CRDs
type: application
version: 0.1.0
# The image's tag, unless image.tag is set.
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
