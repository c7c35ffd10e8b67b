## Included under HAVE_IO.
pkginclude_HEADERS += include/dim0/io.h
pkgconfig_DATA += dim0-io.pc

IO_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/lib/io $(IO_DEPS_CFLAGS)

io_sources = \
	lib/io/common.c lib/io/common.h \
	lib/io/descriptor.c lib/io/descriptor.h \
	lib/io/element.c lib/io/element.h \
	lib/io/json.c lib/io/json.h \
	lib/io/pool.c lib/io/pool.h \
	lib/io/reader.h \
	lib/io/writer.h
include lib/io/zarr/local.mk

lib_LTLIBRARIES += libdim0-io.la
libdim0_io_la_SOURCES = $(io_sources)
libdim0_io_la_CPPFLAGS = $(IO_CPPFLAGS)
libdim0_io_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libdim0_io_la_LIBADD = libdim0.la $(IO_DEPS_LIBS)
libdim0_io_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -no-undefined
