# DIM0_IO
# Offers --disable-io, and sets IO_DEPS, IO_DEPS_CFLAGS, IO_DEPS_LIBS and the conditional HAVE_IO.
# Without either option, libdim0-io is built if its libraries are there.
AC_DEFUN([DIM0_IO], [
AC_ARG_ENABLE([io],
  [AS_HELP_STRING([--disable-io],
    [leave out libdim0-io, which needs Jansson, zlib, zstd, Blosc and libzip])],
  [], [enable_io=auto])
AC_SYS_LARGEFILE
AC_SUBST([IO_DEPS], ["jansson >= 2.11 zlib libzstd blosc libzip >= 1.2"])
dim0_have_io="no (--disable-io)"
AS_IF([test "$enable_io" != no], [
  PKG_CHECK_MODULES([IO_DEPS], [$IO_DEPS], [dim0_have_io=yes], [
    dim0_missing=
    for dim0_module in jansson zlib libzstd blosc libzip; do
      PKG_CHECK_EXISTS([$dim0_module], [], [dim0_missing="$dim0_missing $dim0_module"])
    done
    dim0_have_io="no (pkg-config lacks${dim0_missing:- one of $IO_DEPS})"
    AS_IF([test "$enable_io" = yes], [AC_MSG_ERROR([libdim0-io: $dim0_have_io])])
  ])
])
AM_CONDITIONAL([HAVE_IO], [test "$dim0_have_io" = yes])
])
