# DIM0_MPI
# Offers --disable-mpi, and sets MPI_CFLAGS, MPI_LIBS, MPIEXEC and the conditional HAVE_MPI.
# Without either option, libdim0-mpi is built if a program links against MPI 3: with the user's
# MPI_CFLAGS and MPI_LIBS, with a CC such as mpicc, or with what pkg-config says.
AC_DEFUN([DIM0_MPI], [
AC_ARG_ENABLE([mpi], [AS_HELP_STRING([--disable-mpi], [leave out libdim0-mpi])],
  [], [enable_mpi=auto])
AC_ARG_VAR([MPI_CFLAGS], [C compiler flags for MPI, overriding pkg-config])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, overriding pkg-config])
AC_ARG_VAR([MPIEXEC], [Open MPI's launcher, for the tests and benchmarks])
dim0_have_mpi="no (--disable-mpi)"
AS_IF([test "$enable_mpi" != no], [
  AC_MSG_CHECKING([for MPI])
  dim0_have_mpi="no (none links: install libopenmpi-dev, or set MPI_CFLAGS and MPI_LIBS)"
  dim0_kept_cppflags=$CPPFLAGS dim0_kept_libs=$LIBS
  dim0_modules="given mpi-c ompi-c mpich"
  test -z "$MPI_CFLAGS$MPI_LIBS" || dim0_modules=given
  for dim0_module in $dim0_modules; do
    AS_IF([test $dim0_module != given], [
      PKG_CHECK_EXISTS([$dim0_module], [], [continue])
      MPI_CFLAGS=`$PKG_CONFIG --cflags $dim0_module`
      MPI_LIBS=`$PKG_CONFIG --libs $dim0_module`
    ])
    CPPFLAGS="$dim0_kept_cppflags $MPI_CFLAGS" LIBS="$MPI_LIBS $dim0_kept_libs"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]],
        [[MPI_Comm node;
          return MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);]])],
      [dim0_have_mpi=yes; break])
  done
  CPPFLAGS=$dim0_kept_cppflags LIBS=$dim0_kept_libs
  AS_IF([test $dim0_module = given], [dim0_mpi_origin=${MPI_LIBS:-$CC}],
    [dim0_mpi_origin="pkg-config $dim0_module"])
  AC_MSG_RESULT([$dim0_have_mpi])
  AS_IF([test "$dim0_have_mpi" != yes && test "$enable_mpi" = yes],
    [AC_MSG_ERROR([libdim0-mpi: $dim0_have_mpi])])
])
AS_IF([test "$dim0_have_mpi" = yes],
  [AC_PATH_PROGS([MPIEXEC], [mpiexec.openmpi mpiexec])],
  [MPI_CFLAGS= MPI_LIBS= MPIEXEC=])
dnl Else mpi.h has a C++ program link the old C++ bindings, which MPI_LIBS lacks.
AC_SUBST([MPI_WITHOUT_CXX], ["-DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"])
AM_CONDITIONAL([HAVE_MPI], [test "$dim0_have_mpi" = yes])
])
