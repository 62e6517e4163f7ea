# docker compose -f deploy/compose.yaml up -d --build. See docs/containers.md.
name: intel-gpu-metrics

services:
  collectd:
    image: localhost/collectd-intel-gpu
    build:
      context: ..
      dockerfile: Containerfile
      target: ${TARGET:-plain}
      args: [BASE]
    restart: unless-stopped
    pid: host  # to see the GPUs' clients
    network_mode: host  # for the host's name
    read_only: true
    cap_drop: [ALL]
    cap_add:
      - SYS_ADMIN  # engine load, and notice of an unbind
      - DAC_READ_SEARCH  # other users' clients, and notice of an unbind
      - SYS_PTRACE  # clients
      - SYSLOG  # hangs, from the kernel's log
    security_opt:
      - apparmor=unconfined  # clients outside containers, and notice of an unbind
      - no-new-privileges
    device_cgroup_rules:
      - c 226:* rw  # GPUs: VRAM, the wedged state and hardware counters
      - c 1:11 r  # the kernel's log
    volumes:
      # All of it: /dev/dri goes with the last GPU, and comes back as a new folder.
      # Only the devices above, and those that every container has, can be opened.
      - /dev:/dev:ro
      - /var/lib/docker/containers:/var/lib/docker/containers:ro  # the names of containers
      - /sys/kernel/debug:/sys/kernel/debug:ro  # the list of clients, which spares a search
      - /run/collectd-intel-gpu:/run/collectd-intel-gpu  # `release`, `pause` and `doctor` on the host
      - ledger:/var/lib/collectd/intel_gpu
    # No limit on CPU: an unbind would wait for a throttled plugin.
    mem_limit: 512m
    healthcheck:  # The port is open. This wakes no GPU.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9103"]
      interval: 30s

volumes:
  ledger:
