# DIM0_SUMMARY
# Prints what is on, and why. Each probe leaves "yes", or "no" with the reason.
AC_DEFUN([DIM0_SUMMARY], [
dim0_because() {
  AS_IF([test "$[]1" = yes], [AS_ECHO(["yes ($[]2)"])], [AS_ECHO(["$[]1"])])
}
AS_IF([test "$dim0_have_io" = yes], [dim0_have_command=yes],
  [dim0_have_command="no (it needs libdim0-io)"])
cat >&AS_MESSAGE_FD <<_DIM0_END

$PACKAGE_STRING

  Prefix        $prefix
  Compiler      $CC $CFLAGS
  Warnings      $WARNING_FLAGS
  Sanitizers    ${SANITIZER_FLAGS:-no}
  Libraries     shared: $enable_shared, static: $enable_static

  libdim0       yes (OpenCL by `echo $OPENCL_LIBS`)
  libdim0-io    `dim0_because "$dim0_have_io" "found Jansson, zlib, zstd, Blosc and libzip"`
  libdim0-blas  `dim0_because "$dim0_have_blas" "found CLBlast"`
  libdim0-nn    `dim0_because "$dim0_have_nn" "libdim0-io and libdim0-blas are built"`
  libdim0-mpi   `dim0_because "$dim0_have_mpi" "MPI by $dim0_mpi_origin"`
  dim0 command  `dim0_because "$dim0_have_command" "libdim0-io is built"`

  Optional; "make check" skips the tests that need a missing one:
  Check         $dim0_have_check
  C++17         `dim0_because "$dim0_have_cxx17" "$CXX"`
  NumPy         `dim0_because "$dim0_have_numpy" "$PYTHON"`
  Python tests  $dim0_tests_package
  Oclgrind      ${OCLGRIND_ICD:-no (its ICD library is missing: set OCLGRIND_ICD)}
  Random123     $dim0_have_random123

_DIM0_END
])
