## Makefile.am distributes this folder whole.
if HAVE_IO
man1_MANS = docs/dim0.1
endif

## The page is kept in the repository, so that it can be read online.
.PHONY: reference
reference:
	python3 -B $(srcdir)/docs/reference.py >reference.tmp
	mv -f reference.tmp $(srcdir)/docs/reference.md
CLEANFILES += reference.tmp
