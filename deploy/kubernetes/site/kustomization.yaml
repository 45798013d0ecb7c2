# Needs the Secret site-kit, and the PersistentVolumeClaim site-data with data.csv on it.
# The image without torch is enough. ../consent.sh gives consent.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
nameSuffix: -site
labels:
  - pairs: {app.kubernetes.io/component: site}
    includeSelectors: true
patches:
  - target: {kind: StatefulSet}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args
        value: [client, --kit=/own/kit, --state=/state, --data=/own/data/data.csv]
      - op: replace
        path: /spec/template/spec/volumes/0/secret/secretName
        value: site-kit
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: data, mountPath: /own/data, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: data, persistentVolumeClaim: {claimName: site-data, readOnly: true}}
