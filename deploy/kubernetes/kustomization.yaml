# A base: name it under `resources` in a kustomization of your own, and give the
# image's address there. See docs/containers.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: intel-gpu-metrics
resources:
  - namespace.yaml
  - daemonset.yaml
  - podmonitor.yaml
