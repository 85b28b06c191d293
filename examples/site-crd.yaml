apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.example.com
  labels:
    # Lets a Site be the parent of a set.
    applyset.kubernetes.io/is-parent-type: "true"
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Site, plural: sites}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string}
                port:
                  type: integer
                  description: If set, the site gets a Service on this port.
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
