# DIM0_TEST_TOOLS
# Looks for what only the tests need. None of it is required.
AC_DEFUN([DIM0_TEST_TOOLS], [
PKG_CHECK_MODULES([CHECK], [check >= 0.13], [dim0_have_check=yes],
  [dim0_have_check="no (pkg-config lacks check 0.13 or later)"])
AM_CONDITIONAL([HAVE_CHECK], [test "$dim0_have_check" = yes])
AM_CONDITIONAL([NEVER], [false])
AC_CHECK_HEADERS([Random123/philox.h], [dim0_have_random123=yes],
  [dim0_have_random123="no (Random123/philox.h is missing)"])
DIM0_NUMPY
DIM0_PACKAGE_TESTS
DIM0_OCLGRIND
])

# DIM0_NUMPY
# Sets PYTHON to an interpreter that imports NumPy, else to ":", and the conditional HAVE_NUMPY.
# The system's interpreter is tried too, since a pyenv or a venv may hide it. One that can test the
# Python package is preferred.
AC_DEFUN([DIM0_NUMPY], [
AC_ARG_VAR([PYTHON], [a Python 3 interpreter that has NumPy, for the tests])
AC_MSG_CHECKING([for a Python with NumPy])
dim0_have_numpy=no
for dim0_code in 'import cffi, numpy, pytest' 'import numpy'; do
  for dim0_python in ${PYTHON:-python3 /usr/bin/python3 python}; do
    AS_IF([test "$dim0_python" != : && "$dim0_python" -c "$dim0_code" >&AS_MESSAGE_LOG_FD 2>&1],
      [dim0_have_numpy=`command -v "$dim0_python"`; break 2])
  done
done
AC_MSG_RESULT([$dim0_have_numpy])
AS_IF([test "$dim0_have_numpy" = no], [PYTHON=: dim0_have_numpy="no (no Python imports it: set PYTHON)"],
  [PYTHON=$dim0_have_numpy dim0_have_numpy=yes])
AM_CONDITIONAL([HAVE_NUMPY], [test "$PYTHON" != :])
])

# DIM0_PACKAGE_TESTS
# Sets the conditional TESTS_PACKAGE if PYTHON can test the Python package, and else the reason.
AC_DEFUN([DIM0_PACKAGE_TESTS], [
AC_MSG_CHECKING([whether the Python package can be tested])
AS_IF([test "$PYTHON" = : || ! "$PYTHON" -c 'import cffi, pytest' >&AS_MESSAGE_LOG_FD 2>&1],
    [dim0_tests_package="no (PYTHON lacks NumPy, cffi or pytest)"],
  [test "$dim0_have_nn" != yes || test "$enable_shared" != yes],
    [dim0_tests_package="no (it needs libdim0-nn as a shared library)"],
  [test -n "$SANITIZER_FLAGS"], [dim0_tests_package="no (Python is built without sanitizers)"],
  [dim0_tests_package=yes])
AC_MSG_RESULT([$dim0_tests_package])
AC_SUBST([CAN_TEST_PACKAGE], [$dim0_tests_package])
AM_CONDITIONAL([TESTS_PACKAGE], [test "$dim0_tests_package" = yes])
])

# DIM0_OCLGRIND
# Sets OCLGRIND_ICD to the path of Oclgrind's ICD library, or to nothing.
AC_DEFUN([DIM0_OCLGRIND], [
AC_ARG_VAR([OCLGRIND_ICD], [the path of liboclgrind-rt-icd.so, for the tests])
AC_PATH_PROG([OCLGRIND], [oclgrind])
AC_MSG_CHECKING([for Oclgrind's ICD library])
AS_IF([test -z "${OCLGRIND_ICD+set}" && test -n "$OCLGRIND"], [
  dim0_root=`AS_DIRNAME(["$OCLGRIND"])`
  dim0_root=`cd -P "$dim0_root/.." && pwd`
  for dim0_folder in "$dim0_root"/lib/oclgrind "$dim0_root"/lib/*/oclgrind \
    "$dim0_root"/lib64 "$dim0_root"/lib; do
    AS_IF([test -f "$dim0_folder/liboclgrind-rt-icd.so"],
      [OCLGRIND_ICD=$dim0_folder/liboclgrind-rt-icd.so; break])
  done
])
AC_MSG_RESULT([${OCLGRIND_ICD:-no}])
])
