# Examples: none of them is in effect where it is installed.
nobase_pkgdata_DATA = \
	conf/intel_gpu.conf \
	conf/alerts/prometheus.yml \
	conf/alerts/thresholds.conf \
	conf/machines/inference-fleet.conf \
	conf/machines/media-server.conf \
	conf/machines/profiling-box.conf \
	conf/machines/slurm-cluster.conf \
	conf/prometheus-scrape.yml \
	conf/system/capabilities.conf \
	conf/system/listen.conf \
	conf/system/sysctl.conf \
	conf/system/sysctl.rules \
	conf/writers/central.conf \
	conf/writers/forward.conf \
	conf/writers/graphite.conf \
	conf/writers/influxdb.conf \
	conf/writers/prometheus.conf \
	conf/writers/rrd.conf

dashboardsdir = $(pkgdatadir)/dashboards
dashboards_DATA = \
	dashboards/grafana/fleet-graphite.json \
	dashboards/grafana/fleet-influxdb.json \
	dashboards/grafana/fleet-prometheus.json \
	dashboards/grafana/gpu-graphite.json \
	dashboards/grafana/gpu-influxdb.json \
	dashboards/grafana/gpu-prometheus.json \
	dashboards/grafana/tenant-graphite.json \
	dashboards/grafana/tenant-influxdb.json \
	dashboards/grafana/tenant-prometheus.json

pkgdata_SCRIPTS = scripts/leftover-hooks
if HAVE_COLLECTD
pkgdata_SCRIPTS += scripts/rrd-graphs scripts/rrd-usage
endif

# Installed where systemd finds it, and not enabled.
systemdunitdir = $(prefix)/lib/systemd/system
systemdunit_DATA = intel-gpu-metrics.service
EXTRA_DIST += conf/system/intel-gpu-metrics.service.in
CLEANFILES += intel-gpu-metrics.service
intel-gpu-metrics.service: conf/system/intel-gpu-metrics.service.in Makefile
	$(AM_V_GEN)sed 's|[@]bindir@|$(bindir)|' \
		$(srcdir)/conf/system/intel-gpu-metrics.service.in >$@
