noinst_LTLIBRARIES += tools/libnpy.la
tools_libnpy_la_SOURCES = \
	tools/npy/header.c tools/npy/header.h \
	tools/npy/layout.c tools/npy/layout.h \
	tools/npy/load.c \
	tools/npy/magic.c \
	tools/npy/npy.h \
	tools/npy/output.c tools/npy/output.h \
	tools/npy/save.c

bin_PROGRAMS += tools/dim0
tools_dim0_SOURCES = \
	tools/command.c tools/command.h \
	tools/compute.c \
	tools/devices.c \
	tools/literal.c tools/literal.h \
	tools/main.c \
	tools/print.c tools/print.h \
	tools/request.c tools/request.h
tools_dim0_LDADD = tools/libnpy.la libdim0.la
