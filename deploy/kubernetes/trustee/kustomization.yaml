# Needs the Secret trustee-kit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
nameSuffix: -trustee
labels:
  - pairs: {app.kubernetes.io/component: trustee}
    includeSelectors: true
patches:
  - target: {kind: StatefulSet}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args
        value: [trustee, --kit=/own/kit, --state=/state]
      - op: replace
        path: /spec/template/spec/volumes/0/secret/secretName
        value: trustee-kit
