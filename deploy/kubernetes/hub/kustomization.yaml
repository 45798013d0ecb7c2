# What the coordinator and the planner add: a port, and probes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, service.yaml]
patches: [{path: listening.yaml}]
