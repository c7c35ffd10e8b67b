## Included under HAVE_MPI.
pkginclude_HEADERS += include/dim0/mpi.h
pkgconfig_DATA += dim0-mpi.pc

lib_LTLIBRARIES += libdim0-mpi.la
libdim0_mpi_la_SOURCES = lib/mpi/channel.c lib/mpi/channel.h lib/mpi/open.c
libdim0_mpi_la_CPPFLAGS = $(ADDON_CPPFLAGS) $(MPI_CFLAGS)
libdim0_mpi_la_CFLAGS = $(ADDON_CFLAGS)
libdim0_mpi_la_LIBADD = lib/addon/libaddon.la libdim0.la $(MPI_LIBS)
libdim0_mpi_la_LDFLAGS = $(LIBRARY_LDFLAGS) -version-info 0:0:0

## For a program that takes --mpi.
WITH_MPI_CPPFLAGS = -DWITH_MPI $(MPI_CFLAGS)
WITH_MPI_LIBS = libdim0-mpi.la $(MPI_LIBS)
