apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: collectd-intel-gpu
  labels: {app.kubernetes.io/name: collectd-intel-gpu}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: collectd-intel-gpu}
  template:
    metadata:
      labels: {app.kubernetes.io/name: collectd-intel-gpu}
    spec:
      hostPID: true  # to see the GPUs' clients
      hostNetwork: true  # for the node's host name
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:  # nodes with GPUs are often tainted
        - {operator: Exists, effect: NoSchedule}
      containers:
        - name: collectd
          image: localhost/collectd-intel-gpu
          imagePullPolicy: IfNotPresent
          ports:
            - {name: metrics, containerPort: 9103}
          # The page holds the last values, so asking for it wakes no GPU.
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          # No limit on CPU: an unbind would wait for a throttled plugin.
          resources:
            requests: {cpu: 20m, memory: 32Mi}
            limits: {memory: 512Mi}
          securityContext:
            # No capability lets a pod open the host's devices. Without them it has
            # no VRAM, hardware counters, hangs or wedged state.
            privileged: true
            readOnlyRootFilesystem: true
          # The usual place is in /dev, which is the node's.
          terminationMessagePath: /run/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # All of it: /dev/dri goes with the last GPU, and comes back as a new folder.
            - {name: devices, mountPath: /dev}
            # The kernel's list of clients. A search of a busy node can fall behind.
            - {name: debugfs, mountPath: /sys/kernel/debug, readOnly: true}
            # The names of namespaces, pods and containers. No log is opened.
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: containers, mountPath: /var/log/containers, readOnly: true}
            # For `release`, `pause` and `doctor`, on the node or in another pod.
            - {name: locks, mountPath: /run/collectd-intel-gpu}
            - {name: ledger, mountPath: /var/lib/collectd/intel_gpu}
      volumes:
        - {name: devices, hostPath: {path: /dev}}
        - {name: debugfs, hostPath: {path: /sys/kernel/debug}}
        - {name: pods, hostPath: {path: /var/log/pods}}
        - {name: containers, hostPath: {path: /var/log/containers}}
        - {name: locks, hostPath: {path: /run/collectd-intel-gpu, type: DirectoryOrCreate}}
        - {name: ledger, hostPath: {path: /var/lib/collectd/intel_gpu, type: DirectoryOrCreate}}
