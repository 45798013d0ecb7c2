# Needs the Secret community-kit, and the PersistentVolumeClaim community-data with data.csv on it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
nameSuffix: -community
labels:
  - pairs: {app.kubernetes.io/component: community}
    includeSelectors: true
patches:
  - target: {kind: StatefulSet}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args
        value: [community, --kit=/own/kit, --state=/state, --data=/own/data/data.csv]
      - op: replace
        path: /spec/template/spec/volumes/0/secret/secretName
        value: community-kit
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: data, mountPath: /own/data, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: data, persistentVolumeClaim: {claimName: community-data, readOnly: true}}
