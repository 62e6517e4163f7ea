dnl IGPU_MISSING(WHAT, DEBIAN-PACKAGE, FEDORA-PACKAGE, [MORE])
AC_DEFUN([IGPU_MISSING],
  [AC_MSG_ERROR([$1 was not found. Install $2 (Debian, Ubuntu) or $3 (Fedora, RHEL).$4])])

dnl IGPU_LIBRARY(VARIABLE, MODULE, HEADER, FUNCTION, IF-MISSING): sets VARIABLE_CFLAGS
dnl and VARIABLE_LIBS. Its headers become system headers, exempt from our warnings.
AC_DEFUN([IGPU_LIBRARY], [
  PKG_CHECK_MODULES([$1], [$2], [], [$5])
  $1_CFLAGS=`echo " $$1_CFLAGS" | sed 's/ -I/ -isystem /g'`
  igpu_saved=$CPPFLAGS igpu_saved_libs=$LIBS
  CPPFLAGS="$CPPFLAGS $$1_CFLAGS" LIBS="$$1_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$3>]],
      [[__typeof__($4) *volatile function = $4; return !function;]])], [], [$5])
  CPPFLAGS=$igpu_saved LIBS=$igpu_saved_libs
])

dnl IGPU_TRY_FLAGS(VARIABLE, FLAGS): appends each flag that compiles and links silently.
AC_DEFUN([IGPU_TRY_FLAGS], [
  for igpu_flag in $2; do
    AC_MSG_CHECKING([whether $CC accepts $igpu_flag])
    igpu_saved=$CFLAGS
    CFLAGS="$CFLAGS -Werror $igpu_flag"
    AC_LINK_IFELSE([AC_LANG_SOURCE([[int main(void) { return 0; }]])],
      [AC_MSG_RESULT([yes]); $1="$$1 $igpu_flag"], [AC_MSG_RESULT([no])])
    CFLAGS=$igpu_saved
  done
  AC_SUBST([$1])
])

dnl Sets WARN_CFLAGS, HARDEN_CPPFLAGS, HARDEN_CFLAGS, HARDEN_LDFLAGS and PIE_LDFLAGS.
AC_DEFUN([IGPU_COMPILER_FLAGS], [
  WARN_CFLAGS="-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wmissing-prototypes"
  AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
  AS_IF([test "x$enable_werror" = xyes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
  AC_SUBST([WARN_CFLAGS])

  IGPU_TRY_FLAGS([HARDEN_CFLAGS], [-fstack-protector-strong -fstack-clash-protection])
  IGPU_TRY_FLAGS([HARDEN_LDFLAGS], [-Wl,-z,relro,-z,now])
  IGPU_TRY_FLAGS([PIE_LDFLAGS], [-pie])

  AC_MSG_CHECKING([whether to add _FORTIFY_SOURCE])
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
    #if !defined __OPTIMIZE__ || defined _FORTIFY_SOURCE
    #error not optimising, or the builder has chosen
    #endif
    int unit_is_not_empty;]])],
    [AC_MSG_RESULT([yes]); HARDEN_CPPFLAGS=-D_FORTIFY_SOURCE=2], [AC_MSG_RESULT([no])])
  AC_SUBST([HARDEN_CPPFLAGS])
])

dnl IGPU_COLLECTD(DIR): sets COLLECTD_CPPFLAGS, from installed headers or from a source
dnl tree, which need not be configured. collectd has no pkg-config file for plugins.
AC_DEFUN([IGPU_COLLECTD], [
  AS_IF([test -d "$1/src/daemon"],
    [COLLECTD_CPPFLAGS="-UHAVE_CONFIG_H -include math.h -include unistd.h"
     igpu_dirs="src src/daemon"],
    [COLLECTD_CPPFLAGS="-DHAVE_CONFIG_H"
     igpu_dirs=". core core/daemon"])
  for igpu_dir in $igpu_dirs; do
    COLLECTD_CPPFLAGS="$COLLECTD_CPPFLAGS -isystem $1/$igpu_dir"
  done
  AC_SUBST([COLLECTD_CPPFLAGS])

  AC_MSG_CHECKING([for collectd's headers in $1])
  igpu_saved=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $COLLECTD_CPPFLAGS"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <plugin.h>]],
      [[value_list_t list = VALUE_LIST_INIT; return plugin_dispatch_values(&list);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([collectd's plugin.h was not found. Install collectd-dev (Debian, Ubuntu), or pass --with-collectd=DIR with the source tree of collectd 5.9 or later. To build the command alone, pass --without-collectd.])])
  CPPFLAGS=$igpu_saved
])
