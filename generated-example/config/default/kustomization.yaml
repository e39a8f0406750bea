# This file is yours: add patches, labels and resources here. The folders below are generated.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: myapp-operator-system
resources:
- ../crd
- ../rbac
- ../manager
