# collectd with the intel_gpu plugin and intel-gpu-metrics. See docs/containers.md.
#
#   podman build -t collectd-intel-gpu .
#   podman build -t collectd-intel-gpu --target counters --build-arg BASE=ubuntu:24.04 .

# A release of Debian or Ubuntu that has collectd.
ARG BASE=debian:13-slim

FROM $BASE AS build
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update && apt-get install -y --no-install-recommends \
      autoconf automake libtool make gcc libc6-dev pkgconf \
      collectd-dev libdrm-dev libjsmn-dev libsqlite3-dev libze-dev
COPY . /source
WORKDIR /source
RUN autoreconf -i \
    && ./configure --prefix=/usr --with-plugindir=/usr/lib/collectd CFLAGS=-O2 \
    && make -j"$(nproc)" \
    && make install-strip DESTDIR=/staged

FROM $BASE AS plain
ARG DEBIAN_FRONTEND=noninteractive
# write_prometheus needs libmicrohttpd and libprotobuf-c, and the ledger SQLite.
# pci.ids has the names of the GPUs' models.
RUN apt-get update && apt-get install -y --no-install-recommends \
      collectd-core libmicrohttpd12 libprotobuf-c1 libsqlite3-0 pci.ids \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && mkdir -p /etc/collectd/collectd.conf.d
COPY --from=build /staged/usr /usr
COPY deploy/collectd.conf /etc/collectd/collectd.conf
VOLUME /var/lib/collectd/intel_gpu
EXPOSE 9103
CMD ["collectd", "-f"]

# With hardware counters. Ubuntu gets Intel's packages from a PPA. Any other base
# must have them in its own apt sources.
FROM plain AS counters
ARG DEBIAN_FRONTEND=noninteractive
RUN set -e; . /etc/os-release; apt-get update; \
    if [ "$ID" = ubuntu ]; then \
      apt-get install -y --no-install-recommends \
        ca-certificates gpg-agent software-properties-common; \
      add-apt-repository -y ppa:kobuk-team/intel-graphics; \
      apt-get purge -y --auto-remove gpg-agent software-properties-common; \
    fi; \
    if ! { apt-get install -y --no-install-recommends libze1 libze-intel-gpu1 \
             intel-metrics-discovery intel-metrics-library libdrm2 \
           && ls /usr/lib/*/libigdmd.so.1 /usr/lib/*/libigdml.so.1; }; then \
      echo "Intel's driver and metrics libraries cannot be installed on $PRETTY_NAME." \
        "Use a base that has them: --build-arg BASE=ubuntu:24.04" >&2; \
      exit 1; \
    fi; \
    apt-get clean; rm -rf /var/lib/apt/lists/*
COPY deploy/counters.conf /etc/collectd/collectd.conf.d/

# The last stage is the default target.
FROM plain
