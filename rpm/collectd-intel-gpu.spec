# The distribution has no package of collectd's plugin headers, so they come from
# collectd's source, which is unpacked but not built. Use the version that the
# distribution ships: rpmbuild --define 'collectd_version 5.12.0'
%{!?collectd_version: %global collectd_version 5.12.0}

# rpmbuild --without collectd builds the command's package alone.
%bcond_without collectd

# rpmbuild --without level_zero leaves the hardware counters out.
%ifarch x86_64
%bcond_without level_zero
%else
%bcond_with level_zero
%endif

# Only the sampler and the self-test link the Level Zero loader. All else works
# without it.
%global __requires_exclude ^libze_loader[.]so
%global __provides_exclude_from ^%{_libdir}/collectd/

Name:           collectd-intel-gpu
Version:        0.1.90
Release:        1%{?dist}
Summary:        Intel GPU plugin for collectd
License:        MIT
Source0:        %{name}-%{version}.tar.gz
%if %{with collectd}
Source1:        collectd-%{collectd_version}.tar.bz2
%endif

BuildRequires:  gcc
BuildRequires:  jsmn-devel
BuildRequires:  make
BuildRequires:  pkgconfig(cmocka)
BuildRequires:  pkgconfig(libdrm)
BuildRequires:  pkgconfig(sqlite3) >= 3.24
%if %{with level_zero}
BuildRequires:  pkgconfig(libze_loader)
%endif
Requires:       collectd%{?_isa} >= 5.9
Requires:       intel-gpu-metrics%{?_isa} = %{version}-%{release}
Recommends:     iproute
Suggests:       rrdtool

%description
The intel_gpu plugin reports engine load, clocks, power, memory and health of
integrated and discrete Intel GPUs under the i915 and xe drivers, and their use
by process, container, pod, job, unit and user. With Intel's Level Zero driver,
which nothing else in the package needs, it also streams hardware counters.

Installing the package does not enable the plugin. collectd-intel-gpu-setup
does that, with one of the ready configurations.

%package -n intel-gpu-metrics
Summary:        Monitor, profiler and metrics exporter for Intel GPUs
Requires:       sqlite-libs%{?_isa} >= 3.24
Conflicts:      %{name} < 0.1.90
%if %{with level_zero}
# Fedora's names for the four libraries that hardware counters need.
Recommends:     oneapi-level-zero
Recommends:     intel-level-zero
Recommends:     intel-metrics-discovery
Recommends:     intel-metrics-library
%endif

%description -n intel-gpu-metrics
The command intel-gpu-metrics shows engine load, clocks, power, memory and
health of Intel GPUs under the i915 and xe drivers, and who uses them. It
records a program's run and tells what held it back, and exports the values for
Prometheus and InfluxDB. It needs no collectd.

Example configurations, dashboards, alerts and a systemd unit are included.
Installing the package enables none of them.

%prep
%setup -q %{?with_collectd:-a 1}

%build
%configure --with-plugindir=%{_libdir}/collectd \
    %{?with_collectd:--with-collectd="$PWD/collectd-%{collectd_version}"} \
    %{!?with_collectd:--without-collectd} %{!?with_level_zero:--without-level-zero}
%make_build

%install
%make_install
install -D -m 644 -t %{buildroot}%{_docdir}/%{name} CHANGELOG.md docs/*.md

%check
%make_build check

%post -n intel-gpu-metrics
if [ "$1" -gt 1 ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload && systemctl try-restart intel-gpu-metrics.service || :
fi
%{_datadir}/%{name}/leftover-hooks >&2 || :

%preun -n intel-gpu-metrics
if [ "$1" -eq 0 ]; then
    if [ -d /run/systemd/system ]; then
        systemctl disable --now intel-gpu-metrics.service || :
    fi
    %{_datadir}/%{name}/leftover-hooks >&2 || :
fi

%files -n intel-gpu-metrics
%license LICENSE
%{_docdir}/%{name}/
%{_bindir}/intel-gpu-metrics
%{_prefix}/lib/systemd/system/intel-gpu-metrics.service
%dir %{_libexecdir}/%{name}
%{_libexecdir}/%{name}/intel-gpu-group
%if %{with level_zero}
%{_libexecdir}/%{name}/intel-gpu-sampler
%{_libexecdir}/%{name}/intel-gpu-selftest
%endif
%dir %{_datadir}/%{name}
%{_datadir}/%{name}/conf/
%{_datadir}/%{name}/dashboards/
%{_datadir}/%{name}/leftover-hooks
%{_datadir}/bash-completion/
%{_mandir}/man1/intel-gpu-metrics.1*
%{_mandir}/man5/collectd-intel_gpu.5*

%if %{with collectd}
%post
# After an upgrade, a running collectd still has the old plugin.
if [ "$1" -gt 1 ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload && systemctl try-restart collectd.service || :
fi

%preun
# collectd refuses to start if its configuration loads a plugin that is gone.
if [ "$1" -eq 0 ]; then
    %{_sbindir}/collectd-intel-gpu-setup disable --root / default capabilities sysctl || :
    if [ -d /run/systemd/system ]; then
        systemctl daemon-reload && systemctl try-restart collectd.service || :
    fi
fi

%files
%license LICENSE
%{_sbindir}/collectd-intel-gpu-setup
%{_libdir}/collectd/intel_gpu.so
%{_libexecdir}/%{name}/intel-gpu-mend-rrd
%{_datadir}/%{name}/rrd-*
%{_mandir}/man8/collectd-intel-gpu-setup.8*
%endif

%changelog
* Tue Jan 05 2027 collectd-intel-gpu maintainers <maintainers@collectd-intel-gpu.example> - 0.1.90-1
- The command has a package of its own, intel-gpu-metrics, which needs no collectd.

* Fri Dec 25 2026 collectd-intel-gpu maintainers <maintainers@collectd-intel-gpu.example> - 0.1.0-1
- First version.
