# DIM0_OPENCL
# Sets OPENCL_CFLAGS and OPENCL_LIBS for the headers and the ICD loader, or stops.
AC_DEFUN([DIM0_OPENCL], [
dnl Vendors' SDKs have no OpenCL.pc.
PKG_CHECK_MODULES([OPENCL], [OpenCL], [], [: "${OPENCL_LIBS:=-lOpenCL}"])

dim0_saved_libs=$LIBS
LIBS="$OPENCL_LIBS $LIBS"
DIM0_IF_BUILDS([whether an OpenCL 1.2 program links], [$OPENCL_CFLAGS],
  [AC_LANG_PROGRAM([[
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>]], [[return clRetainDevice(0);]])],
  [], [AC_MSG_ERROR([the OpenCL headers (CL/cl.h) or the ICD loader (libOpenCL) are missing.
  Debian, Ubuntu:  apt-get install ocl-icd-opencl-dev
  Fedora:          dnf install ocl-icd-devel opencl-headers
  Arch:            pacman -S ocl-icd opencl-headers
For an SDK in another place, set OPENCL_CFLAGS and OPENCL_LIBS.])])
LIBS=$dim0_saved_libs
])
