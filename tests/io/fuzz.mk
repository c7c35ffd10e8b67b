## "make fuzz" builds each TARGET of fuzz_targets from TARGET.c as TARGET.fuzzer, with libFuzzer.
## docs/files.md says how to run one. Linked with tests/io/replay.c instead, a target is a test.
FUZZ_CC = clang
FUZZ_FLAGS = -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
fuzz_targets = tests/io/fuzz_file

CLEANFILES += $(fuzz_targets:=.fuzzer)

fuzz: libdim0.la
	@sources=; for file in $(lib_addon_libaddon_la_SOURCES) $(io_sources); do \
	    case $$file in *.c) sources="$$sources $(srcdir)/$$file" ;; esac; \
	done; \
	for target in $(fuzz_targets); do \
	    echo "  FUZZER   $$target.fuzzer"; \
	    $(MKDIR_P) "$$(dirname $$target)" && \
	    $(FUZZ_CC) -std=c11 $(PTHREAD_FLAGS) $(FUZZ_FLAGS) $(DEFS) $(IO_CPPFLAGS) $(CPPFLAGS) \
	        -o $$target.fuzzer $(srcdir)/$$target.c $$sources $(LDFLAGS) \
	        -L.libs -Wl,-rpath,'$(abs_builddir)/.libs' -ldim0 $(IO_DEPS_LIBS) $(LIBS) || exit; \
	done
