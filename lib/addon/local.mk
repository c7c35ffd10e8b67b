## A library on top of the core takes these flags, and links lib/addon/libaddon.la.
ADDON_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/lib/addon
ADDON_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden

noinst_LTLIBRARIES += lib/addon/libaddon.la
lib_addon_libaddon_la_SOURCES = lib/addon/addon.c lib/addon/addon.h
lib_addon_libaddon_la_CFLAGS = $(ADDON_CFLAGS)
