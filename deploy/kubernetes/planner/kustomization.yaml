# Needs the Secret planner-kit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../hub]
nameSuffix: -planner
labels:
  - pairs: {app.kubernetes.io/component: planner}
    includeSelectors: true
patches:
  - target: {kind: StatefulSet}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args
        value: [planner, --kit=/own/kit, --state=/state, "--listen=[::]:7443", "--metrics=0.0.0.0:9100"]
      - op: replace
        path: /spec/template/spec/volumes/0/secret/secretName
        value: planner-kit
