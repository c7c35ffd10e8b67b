# DIM0_BLAS
# Offers --disable-blas, and sets CLBLAST_CFLAGS, CLBLAST_LIBS and the conditionals HAVE_BLAS and
# HAVE_NN. Without either option, libdim0-blas is built if CLBlast is there. It comes after DIM0_IO.
AC_DEFUN([DIM0_BLAS], [
AC_ARG_ENABLE([blas],
  [AS_HELP_STRING([--disable-blas], [leave out libdim0-blas and libdim0-nn, which need CLBlast])],
  [], [enable_blas=auto])
AC_ARG_VAR([TORCH_PYTHON], [a Python with PyTorch, for "make check-training"])
dim0_have_blas="no (--disable-blas)"
AS_IF([test "$enable_blas" != no], [
  PKG_CHECK_MODULES([CLBLAST], [clblast >= 1.5.2], [dim0_have_blas=yes], [
    dim0_have_blas="no (pkg-config lacks clblast 1.5.2 or later)"
    AS_IF([test "$enable_blas" = yes], [AC_MSG_ERROR([libdim0-blas: $dim0_have_blas])])
  ])
])
AS_IF([test "$dim0_have_blas" = yes && test "$dim0_have_io" = yes], [dim0_have_nn=yes
   AC_DEFINE([HAVE_NN], [1], [libdim0-nn is built])],
  [dim0_have_nn="no (it needs libdim0-io and libdim0-blas)"])
AM_CONDITIONAL([HAVE_BLAS], [test "$dim0_have_blas" = yes])
AM_CONDITIONAL([HAVE_NN], [test "$dim0_have_nn" = yes])
])
