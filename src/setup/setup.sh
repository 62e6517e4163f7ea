#!/bin/sh
# Copies the package's examples to where they take effect, and takes them back.
# A copy starts with a checksum of its other lines. That tells an edited copy
# from one of another example or version, without any state elsewhere.
set -euf
umask 022

me=collectd-intel-gpu-setup
examples='@pkgdatadir@/conf'
mend_rrd='@pkglibexecdir@/intel-gpu-mend-rrd'
machines='default media-server inference-fleet slurm-cluster profiling-box'
writers='rrd graphite influxdb prometheus forward central'
names="$machines $writers thresholds capabilities sysctl"
drop_ins=/etc/systemd/system/collectd.service.d

usage() {
  cat <<END
Usage: $me enable|disable [--now] [--root DIR] NAME...
       $me list [--root DIR]
       $me mend-rrd [--config FILE]
The plugin, one of:  $machines
Writers:             $writers
Others:              thresholds capabilities sysctl
--now applies the change and restarts collectd.
mend-rrd fits the plugin's RRD files to a longer Interval. See $me(8).
END
}

refuse() {
  echo "$me: $1" >&2
  exit "${2:-1}"
}

is_in() {
  case " $2 " in *" $1 "*) ;; *) return 1 ;; esac
}

# files_of NAME: lines of "example mode destination".
files_of() {
  case $1 in
  default) echo "intel_gpu.conf 644 $included/intel_gpu.conf" ;;
  thresholds) echo "alerts/thresholds.conf 644 $included/intel_gpu-$1.conf" ;;
  forward) echo "writers/$1.conf 600 $included/intel_gpu-$1.conf" ;;
  prometheus | central)
    echo "writers/$1.conf 644 $included/intel_gpu-$1.conf"
    echo "system/listen.conf 644 $drop_ins/intel_gpu-$1.conf"
    ;;
  capabilities) echo "system/$1.conf 644 $drop_ins/intel_gpu.conf" ;;
  sysctl)
    echo "system/sysctl.conf 644 /etc/sysctl.d/60-collectd-intel-gpu.conf"
    echo "system/sysctl.rules 644 /etc/udev/rules.d/60-collectd-intel-gpu.rules"
    ;;
  *)
    if is_in "$1" "$machines"; then
      echo "machines/$1.conf 644 $included/intel_gpu.conf"
    else
      echo "writers/$1.conf 644 $included/intel_gpu-$1.conf"
    fi
    ;;
  esac
}

# for_each FUNCTION NAME...: calls it with $name, $example, $mode and $file set.
for_each() {
  action=$1
  shift
  for name; do
    while read -r example mode file; do
      example=$examples/$example file=$root$file
      "$action" </dev/null
    done <<END
$(files_of "$name")
END
  done
}

checksum() { sha256sum | cut -c 1-16; }
exists() { [ -e "$file" ] || [ -L "$file" ]; }
is_drop_in() { [ "${file%/*}" = "$root$drop_ins" ]; }
origin() { [ ! -f "$file" ] || sed -n "1s/^# From $me: \([a-z-]*\) .*/\1/p" "$file"; }

is_unchanged() {
  [ -f "$file" ] && [ ! -L "$file" ] &&
    [ "$(head -n 1 "$file")" = "# From $me: $(origin) $(tail -n +2 "$file" | checksum)" ]
}

check_enable() {
  [ -r "$example" ] || refuse "$example is missing: install the package again"
  ! exists || is_unchanged || [ "$(origin)" = "$name" ] ||
    refuse "$file has your changes, so nothing was done. To set it aside: $me disable $name"
  case $file in "$root$included"/*)
    [ -f "$root$config" ] ||
      refuse "there is no $root$config: install collectd, or copy $example by hand"
    grep -qiE "^[[:space:]]*<?Include[[:space:]]+\"$included" "$root$config" ||
      refuse "$root$config does not read $included. Add the line: Include \"$included\""
    ;;
  esac
}

enable_file() {
  if exists && ! is_unchanged; then
    echo "Kept $file, with your changes"
    return
  fi
  mkdir -p "${file%/*}"
  # collectd, systemd and udev all pass over hidden files.
  draft=$(mktemp "${file%/*}/.intel_gpu.XXXXXX")
  echo "# From $me: $name $(checksum <"$example")" | cat - "$example" >"$draft"
  chmod "$mode" "$draft"
  mv -f "$draft" "$file"
  echo "Wrote $file"
}

disable_file() {
  exists || return 0
  if is_unchanged; then
    rm "$file"
    echo "Removed $file"
  else
    # Out of the folder, since Fedora's collectd reads files of any name there.
    kept=$root/etc/collectd-intel-gpu.disabled/$name.${file##*.}
    mkdir -p "${kept%/*}"
    mv --backup=numbered -T "$file" "$kept"
    echo "Moved $file, with your changes, to $kept"
  fi
  ! is_drop_in || rmdir --ignore-fail-on-non-empty "${file%/*}"
  [ "$name" != sysctl ] || [ "${file##*.}" != conf ] ||
    echo "The kernel keeps its present settings until the next boot"
}

list_file() {
  state=-
  if [ -f "$file" ] && [ ! -r "$file" ]; then
    state=unreadable
  elif exists && [ "$(origin)" = "$name" ]; then
    state=enabled
    tail -n +2 "$file" | cmp -s - "$example" || state=outdated
    is_unchanged || state=changed
  elif exists && [ -z "$(origin)" ]; then
    state=foreign
  fi
  printf '%-16s %-10s %s\n' "$name" "$state" "$file"
}

apply() {
  if $now; then "$@"; else echo "To apply, run: $*"; fi
}

note_drop_in() { ! is_drop_in || reloads=true; }

unit_has() { systemctl show --value -p "$1" collectd | grep -qw "$2"; }

# What the drop-in leaves to the administrator, since it reaches beyond collectd.
name_further_steps() {
  user=$(systemctl show --value -p User collectd 2>/dev/null) || return 0
  [ "$user" != root ] && [ "$user" != 0 ] || user=
  paranoid=$(cat /proc/sys/kernel/perf_event_paranoid 2>/dev/null) || paranoid=0
  if [ "$paranoid" -gt 2 ] && ! { unit_has CapabilityBoundingSet cap_sys_admin &&
    { [ -z "$user" ] || unit_has AmbientCapabilities cap_sys_admin; }; }; then
    echo "kernel.perf_event_paranoid is $paranoid, at which CAP_PERFMON gives no engine load."
    echo "At 2 it does, and every user may profile their own programs. For that, run:"
    echo "  echo kernel.perf_event_paranoid=2 >/etc/sysctl.d/60-perf-events.conf"
    echo "  sysctl -p /etc/sysctl.d/60-perf-events.conf; systemctl restart collectd"
  fi
  if [ -n "$user" ] && ! unit_has AmbientCapabilities cap_sys_admin; then
    echo "Without CAP_SYS_ADMIN, collectd's user gets no notice of an unbind. Where that"
    echo "could crash the kernel, load comes from the clients. See collectd-intel_gpu(5)."
  fi
  if [ -n "$user" ] && ! unit_has SupplementaryGroups render &&
    ! id -nG "$user" 2>/dev/null | grep -qw render; then
    echo "collectd's user needs the group render for VRAM, faults and counters. Run:"
    echo "  usermod -aG render $user; systemctl restart collectd"
  fi
}

case $#:${1:-}:${2:-} in
1:mend-rrd: | 3:mend-rrd:--config) shift && exec "$mend_rrd" "$@" ;;
esac

command='' root='' now=false offline=false chosen='' machine=''
while [ $# -gt 0 ]; do
  case $1 in
  -h | --help) usage && exit ;;
  --now) now=true ;;
  --root)
    [ -d "${2:-}" ] || refuse "--root needs a folder" 2
    root=${2%/} offline=true
    shift
    ;;
  -* | '' | *' '*) refuse "unknown argument '$1'; see --help" 2 ;;
  *) if [ -z "$command" ]; then command=$1; else chosen="$chosen $1"; fi ;;
  esac
  shift
done
case $command:$chosen in
list: | enable:?* | disable:?*) ;;
*) usage >&2 && exit 2 ;;
esac
! $offline || ! $now || refuse "--now acts on this machine, so it cannot go with --root" 2
for name in $chosen; do
  is_in "$name" "$names" || refuse "there is no example '$name'; the names are: $names" 2
  if [ "$command" = enable ] && is_in "$name" "$machines"; then
    [ "${machine:=$name}" = "$name" ] ||
      refuse "$machine and $name both configure the plugin: choose one" 2
  fi
done

config=/etc/collectd/collectd.conf included=/etc/collectd/collectd.conf.d
if [ ! -f "$root$config" ] && [ -f "$root/etc/collectd.conf" ]; then
  config=/etc/collectd.conf included=/etc/collectd.d
fi

# shellcheck disable=SC2086 # lists of words
if [ "$command" = list ]; then
  for_each list_file $names
else
  [ -w "$root/etc" ] || refuse "cannot change $root/etc: run this as root"
  [ "$command" = disable ] || for_each check_enable $chosen
  for_each "${command}_file" $chosen
  ! $offline || exit 0
  # A file that cannot be mended is no reason to leave the change half made.
  status=0
  "$mend_rrd" --quiet || status=1
  if [ "$command" = enable ] && is_in sysctl "$chosen"; then
    apply sysctl -e -p /etc/sysctl.d/60-collectd-intel-gpu.conf
  fi
  if ! command -v systemctl >/dev/null; then
    advice="restart collectd yourself, as with: service collectd restart"
    ! $now || refuse "the files are changed, but --now needs systemd; $advice"
    echo "To apply, $advice" && exit $status
  fi
  if [ "$command" = enable ] && ! command -v ip >/dev/null &&
    { is_in prometheus "$chosen" || is_in central "$chosen"; }; then
    echo "Install iproute2: without 'ip', the port stays shut if an address comes late at boot"
  fi
  reloads=false
  for_each note_drop_in $chosen
  ! $reloads || apply systemctl daemon-reload
  apply systemctl restart collectd
  # The old collectd may have made more files meanwhile.
  ! $now || [ $status != 0 ] || "$mend_rrd" --quiet || status=1
  if [ "$command" = enable ] && is_in capabilities "$chosen"; then
    name_further_steps
  fi
  exit $status
fi
