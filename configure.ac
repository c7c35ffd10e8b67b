AC_PREREQ([2.69])
AC_INIT([dim0], [0.1.0])
AC_CONFIG_SRCDIR([include/dim0/dim0.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

dnl Unless the user sets CFLAGS, this also turns on -O2.
AC_PROG_CC
AC_PROG_CXX
AC_PROG_AWK
AM_PROG_AR
LT_INIT
m4_ifndef([PKG_INSTALLDIR], [m4_fatal([pkg-config's macros are missing: install pkg-config])])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

DIM0_SYSTEM_LIBRARIES
DIM0_OPENCL
DIM0_IO
DIM0_BLAS
DIM0_MPI
DIM0_WARNINGS
DIM0_SANITIZERS
DIM0_NODELETE
DIM0_CXX17
DIM0_TEST_TOOLS

AC_CONFIG_FILES([Makefile dim0.pc dim0-io.pc dim0-blas.pc dim0-nn.pc dim0-mpi.pc])
AC_OUTPUT
DIM0_SUMMARY
