# DIM0_IF_BUILDS(WHAT, FLAGS, PROGRAM, IF-SO, IF-NOT)
# Compiles and links PROGRAM in the current language with extra FLAGS.
AC_DEFUN([DIM0_IF_BUILDS], [
AC_MSG_CHECKING([$1])
dim0_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $2"
AC_LINK_IFELSE([$3], [dim0_builds=yes], [dim0_builds=no])
CPPFLAGS=$dim0_saved_cppflags
AC_MSG_RESULT([$dim0_builds])
AS_IF([test "$dim0_builds" = yes], [$4], [$5])
])

# DIM0_WARNINGS
# Sets WARNING_FLAGS, and offers --enable-werror.
AC_DEFUN([DIM0_WARNINGS], [
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
DIM0_IF_BUILDS([whether $CC takes -Wall -Wextra], [-Wall -Wextra], [AC_LANG_PROGRAM()],
  [WARNING_FLAGS="-Wall -Wextra"], [WARNING_FLAGS=])
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])
])

# DIM0_SANITIZERS
# Offers --enable-sanitizers[=LIST], which sets SANITIZER_FLAGS and the conditional SANITIZERS.
AC_DEFUN([DIM0_SANITIZERS], [
AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers@<:@=LIST@:>@],
    [build with -fsanitize=LIST @<:@address,undefined@:>@])],
  [], [enable_sanitizers=no])
AS_IF([test "$enable_sanitizers" = yes], [enable_sanitizers=address,undefined])
SANITIZER_FLAGS=
AS_IF([test "$enable_sanitizers" != no], [
  SANITIZER_FLAGS="-fsanitize=$enable_sanitizers -fno-sanitize-recover=all -fno-omit-frame-pointer"
  DIM0_IF_BUILDS([whether $CC takes -fsanitize=$enable_sanitizers], [$SANITIZER_FLAGS],
    [AC_LANG_PROGRAM()], [],
    [AC_MSG_ERROR([$CC cannot build with -fsanitize=$enable_sanitizers: see config.log])])
])
AC_SUBST([SANITIZER_FLAGS])
AM_CONDITIONAL([SANITIZERS], [test -n "$SANITIZER_FLAGS"])
])

# DIM0_CXX17
# Sets the conditional HAVE_CXX17. C++ only serves to show that the headers work in it.
AC_DEFUN([DIM0_CXX17], [
AC_LANG_PUSH([C++])
DIM0_IF_BUILDS([for a C++17 compiler], [-std=c++17],
  [AC_LANG_PROGRAM([[#include <optional>]], [[return std::optional<int>().value_or(0);]])],
  [dim0_have_cxx17=yes], [dim0_have_cxx17="no ($CXX cannot build it)"])
AC_LANG_POP([C++])
AM_CONDITIONAL([HAVE_CXX17], [test "$dim0_have_cxx17" = yes])
])

# DIM0_NODELETE
# Sets NODELETE_FLAGS, with which dlclose leaves a library in place. A driver may call the core back
# after its runtime has closed, and libdim0-mpi must not finalise MPI before the process ends.
AC_DEFUN([DIM0_NODELETE], [
DIM0_IF_BUILDS([whether the linker takes -z nodelete], [-Wl,-z,nodelete], [AC_LANG_PROGRAM()],
  [NODELETE_FLAGS=-Wl,-z,nodelete], [NODELETE_FLAGS=])
AC_SUBST([NODELETE_FLAGS])
])
