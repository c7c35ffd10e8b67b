# DIM0_SYSTEM_LIBRARIES
# Adds the maths library to LIBS, and sets PTHREAD_FLAGS for compiling and linking with threads.
AC_DEFUN([DIM0_SYSTEM_LIBRARIES], [
AC_SEARCH_LIBS([exp], [m], [], [AC_MSG_ERROR([the C maths library (libm) is missing])])

PTHREAD_FLAGS=-pthread
DIM0_IF_BUILDS([for POSIX threads], [$PTHREAD_FLAGS],
  [AC_LANG_PROGRAM([[#include <pthread.h>]], [[return pthread_detach(pthread_self());]])],
  [], [AC_MSG_ERROR([dim0 needs POSIX threads, but $CC $PTHREAD_FLAGS cannot build with them])])
AC_SUBST([PTHREAD_FLAGS])
])
