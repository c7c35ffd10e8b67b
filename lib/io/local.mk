## Included under HAVE_IO.
pkginclude_HEADERS += include/dim0/io.h
pkgconfig_DATA += dim0-io.pc

IO_CPPFLAGS = $(ADDON_CPPFLAGS) -I$(srcdir)/lib/io $(IO_DEPS_CFLAGS)

io_sources = \
	lib/io/box.c \
	lib/io/box.h \
	lib/io/checksum.c \
	lib/io/checksum.h \
	lib/io/cifar.c \
	lib/io/common.c \
	lib/io/common.h \
	lib/io/dense.c \
	lib/io/dense.h \
	lib/io/descriptor.c \
	lib/io/descriptor.h \
	lib/io/element.c \
	lib/io/element.h \
	lib/io/file.c \
	lib/io/file.h \
	lib/io/flat.c \
	lib/io/flat.h \
	lib/io/formats.h \
	lib/io/fortran.c \
	lib/io/idx.c \
	lib/io/inflate.c \
	lib/io/input.c \
	lib/io/input.h \
	lib/io/joint.c \
	lib/io/joint.h \
	lib/io/json.c \
	lib/io/json.h \
	lib/io/load.c \
	lib/io/npy.c \
	lib/io/npy_header.c \
	lib/io/npy_header.h \
	lib/io/npy_write.c \
	lib/io/npz.c \
	lib/io/npz_write.c \
	lib/io/output.c \
	lib/io/output.h \
	lib/io/pool.c \
	lib/io/pool.h \
	lib/io/reader.h \
	lib/io/recognise.c \
	lib/io/safetensors.c \
	lib/io/safetensors.h \
	lib/io/safetensors_write.c \
	lib/io/save.c \
	lib/io/source.c \
	lib/io/source.h \
	lib/io/tiles.c \
	lib/io/tiles.h \
	lib/io/writer.h
include lib/io/zarr/local.mk

lib_LTLIBRARIES += libdim0-io.la
libdim0_io_la_SOURCES = $(io_sources)
libdim0_io_la_CPPFLAGS = $(IO_CPPFLAGS)
libdim0_io_la_CFLAGS = $(ADDON_CFLAGS)
libdim0_io_la_LIBADD = lib/addon/libaddon.la libdim0.la $(IO_DEPS_LIBS)
libdim0_io_la_LDFLAGS = $(LIBRARY_LDFLAGS) -version-info 0:0:0
