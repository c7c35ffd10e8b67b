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
tests_core_suite_SOURCES += \
	tests/core/ragged.c \
	tests/core/ragged.h \
	tests/core/ragged_arrays.c \
	tests/core/ragged_job.c \
	tests/core/ragged_misuse.c
endif

noinst_PROGRAMS += examples/ragged
examples_ragged_SOURCES = examples/ragged.c
examples_ragged_LDADD = libdim0.la

TESTS += tests/programs/test_ragged.py
EXTRA_DIST += tests/programs/test_ragged.py
