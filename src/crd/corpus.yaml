# Sound CRDs that between them use what the checks and the breaking changes look at.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.mail.example.com}
spec:
  group: mail.example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues, shortNames: [q]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.workers, statusReplicasPath: .status.workers}
    selectableFields: [{jsonPath: .spec.order}]
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            properties:
              workers: {type: integer, format: int32, minimum: 0, default: 1}
              order: {type: string, enum: [Oldest, Newest], default: Oldest}
              retry:
                type: object
                description: How often a message is tried again.
                required: [least, most]
                x-kubernetes-validations: [{rule: self.least <= self.most}]
                properties:
                  least: {type: integer, minimum: 1}
                  most: {type: integer, maximum: 100}
              routes:
                type: array
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [domain]
                items:
                  type: object
                  required: [domain]
                  properties:
                    domain: {type: string, maxLength: 253, pattern: '^[a-z0-9.-]+$'}
                    port:
                      x-kubernetes-int-or-string: true
                      anyOf: [{type: integer}, {type: string}]
                      x-kubernetes-validations: [{rule: self == oldSelf}]
          status:
            type: object
            properties:
              workers: {type: integer}
              conditions:
                type: array
                items:
                  type: object
                  properties: {type: {type: string}, status: {type: string}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: relays.mail.example.com}
spec:
  group: mail.example.com
  scope: Cluster
  names: {kind: Relay, plural: relays}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          metadata:
            type: object
            properties: {name: {type: string, maxLength: 40}}
          spec:
            type: object
            oneOf: [{required: [hosts]}, {required: [template]}]
            properties:
              hosts:
                type: array
                maxItems: 8
                x-kubernetes-list-type: set
                items: {type: string, maxLength: 63, description: A host name.}
              headers:
                type: object
                additionalProperties: {type: string, nullable: true, pattern: '^\S'}
              template:
                type: object
                x-kubernetes-embedded-resource: true
                x-kubernetes-preserve-unknown-fields: true
              settings: {x-kubernetes-preserve-unknown-fields: true}
