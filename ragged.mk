pkginclude_HEADERS += include/dim0/ragged.h
libdim0_la_SOURCES += \
	lib/array/ragged.c \
	lib/array/ragged.h \
	lib/array/ragged_layout.c \
	lib/array/row_index.c \
	lib/array/row_index.h \
	lib/array/view.c \
	lib/array/view.h \
	lib/exec/padding.c

if HAVE_CHECK
tests_core_suite_SOURCES += tests/core/ragged.c
endif
