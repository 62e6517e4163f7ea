AC_PREREQ([2.69])
AC_INIT([collectd-intel-gpu], [0.1.90])
AC_CONFIG_SRCDIR([src/collectd/plugin.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
dnl collectd's headers bring their own config.h, which replaces PACKAGE_VERSION.
AC_CONFIG_HEADERS([igpu_config.h])
AC_DEFINE([IGPU_VERSION], ["AC_PACKAGE_VERSION"], [The version of this package.])

AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])
AS_IF([test -z "$CC$host_alias" && ! (gcc --version || cc --version) >/dev/null 2>&1],
  [IGPU_MISSING([A C compiler], [gcc], [gcc])])
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static pic-only])

m4_ifndef([PKG_PROG_PKG_CONFIG],
  [m4_fatal([pkg.m4 is missing: install pkg-config (Fedora: pkgconf-pkg-config)])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"],
  [IGPU_MISSING([pkg-config], [pkg-config], [pkgconf-pkg-config])])

IGPU_COMPILER_FLAGS

AC_ARG_WITH([collectd],
  [AS_HELP_STRING([--with-collectd=DIR],
    [collectd's headers or source tree @<:@/usr/include/collectd@:>@])
AS_HELP_STRING([--without-collectd], [build the command alone, without the plugin])])
AS_CASE([$with_collectd], [""|yes], [with_collectd=/usr/include/collectd])
AS_IF([test "x$with_collectd" != xno], [IGPU_COLLECTD([$with_collectd])])
AM_CONDITIONAL([HAVE_COLLECTD], [test "x$with_collectd" != xno])

AC_SEARCH_LIBS([dladdr], [dl])

IGPU_LIBRARY([LIBDRM], [libdrm], [xf86drm.h], [drmIoctl],
  [IGPU_MISSING([libdrm], [libdrm-dev], [libdrm-devel])])

IGPU_LIBRARY([SQLITE], [sqlite3 >= 3.24], [sqlite3.h], [sqlite3_open_v2],
  [IGPU_MISSING([SQLite], [libsqlite3-dev], [sqlite-devel])])

AC_CHECK_DECL([jsmn_parse], [], [IGPU_MISSING([jsmn], [libjsmn-dev], [jsmn-devel])],
  [#include <jsmn.h>])

AC_ARG_WITH([level-zero],
  [AS_HELP_STRING([--without-level-zero], [build without hardware counters])],
  [], [with_level_zero=yes])
AS_IF([test "x$with_level_zero" != xno], [
  IGPU_LIBRARY([LEVEL_ZERO], [libze_loader], [level_zero/zet_api.h], [zetMetricGet],
    [IGPU_MISSING([The Level Zero loader], [libze-dev], [oneapi-level-zero-devel],
      [ To do without hardware counters, pass --without-level-zero.])])
  AC_DEFINE([IGPU_HAVE_LEVEL_ZERO], [1], [Define if the sampler is built.])
])
AM_CONDITIONAL([HAVE_LEVEL_ZERO], [test "x$with_level_zero" != xno])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes],
  [have_cmocka="no (install libcmocka-dev)"])
AM_CONDITIONAL([CMOCKA], [test "x$have_cmocka" = xyes])

AC_CHECK_PROGS([LOWDOWN], [lowdown])
AS_IF([test -n "$LOWDOWN" || test -f "$srcdir/docs/collectd-intel_gpu.5"],
  [have_manual=yes], [have_manual="no (install lowdown)"])
AM_CONDITIONAL([HAVE_MANUAL], [test "x$have_manual" = xyes])

AC_ARG_WITH([plugindir],
  [AS_HELP_STRING([--with-plugindir=DIR],
    [where collectd looks for plugins @<:@LIBDIR/collectd@:>@])],
  [plugindir=$withval], [plugindir='${libdir}/collectd'])
AS_CASE([$plugindir], [yes|no],
  [AC_MSG_ERROR([--with-plugindir needs a directory, such as /usr/lib/collectd])])
AC_SUBST([plugindir])
AS_IF([test "x$with_collectd" != xno], [plugin=$plugindir/intel_gpu.so], [plugin=no])

# The GPU model of tests/guest maps all of a card's VRAM, and its guests are x86-64.
AC_CHECK_DECL([__x86_64__], [have_guest=yes], [have_guest=no])
AM_CONDITIONAL([HAVE_GUEST], [test "$have_guest" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([$PACKAGE_STRING
  prefix:             $prefix
  plugin:             $plugin
  collectd headers:   $with_collectd
  hardware counters:  $with_level_zero
  section 5 manual:   $have_manual
  unit tests:         $have_cmocka])
