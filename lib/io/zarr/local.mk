## Included under HAVE_IO.
io_sources += \
	lib/io/zarr/array_write.c \
	lib/io/zarr/array_write.h \
	lib/io/zarr/buffer.c \
	lib/io/zarr/buffer.h \
	lib/io/zarr/chunk_read.c \
	lib/io/zarr/chunk_write.c \
	lib/io/zarr/chunks.c \
	lib/io/zarr/chunks.h \
	lib/io/zarr/codecs.c \
	lib/io/zarr/codecs.h \
	lib/io/zarr/crew.c \
	lib/io/zarr/crew.h \
	lib/io/zarr/document.c \
	lib/io/zarr/document.h \
	lib/io/zarr/draft.c \
	lib/io/zarr/draft.h \
	lib/io/zarr/fill.c \
	lib/io/zarr/fill.h \
	lib/io/zarr/folder.c \
	lib/io/zarr/folder.h \
	lib/io/zarr/group.c \
	lib/io/zarr/group.h \
	lib/io/zarr/layout.c \
	lib/io/zarr/layout.h \
	lib/io/zarr/metadata.c \
	lib/io/zarr/metadata.h \
	lib/io/zarr/replaceable.c \
	lib/io/zarr/replaceable.h \
	lib/io/zarr/row_cache.c \
	lib/io/zarr/row_cache.h \
	lib/io/zarr/store_read.c \
	lib/io/zarr/store_write.c \
	lib/io/zarr/surroundings.c \
	lib/io/zarr/surroundings.h \
	lib/io/zarr/watch.c \
	lib/io/zarr/watch.h
