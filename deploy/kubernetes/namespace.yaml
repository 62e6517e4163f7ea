apiVersion: v1
kind: Namespace
metadata:
  name: intel-gpu-metrics
  labels:
    # The stricter levels forbid the host's PIDs, network and folders.
    pod-security.kubernetes.io/enforce: privileged
