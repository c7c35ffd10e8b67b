## What find_package(dim0) reads. Make fills it in, since configure leaves ${prefix} unexpanded.
cmakedir = $(libdir)/cmake/dim0
cmake_templates = cmake/dim0-config.cmake.in cmake/dim0-config-version.cmake.in
EXTRA_DIST += $(cmake_templates)

.PHONY: install-cmake uninstall-cmake
install-data-local: install-cmake
uninstall-local: uninstall-cmake

install-cmake:
	$(MKDIR_P) '$(DESTDIR)$(cmakedir)'
	for template in $(cmake_templates); do \
	    file='$(DESTDIR)$(cmakedir)'/`basename $$template .in`; \
	    $(SED) -e 's|[@]VERSION@|$(PACKAGE_VERSION)|' \
	        -e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' \
	        -e 's|[@]LIBRARIES@|$(lib_LTLIBRARIES)|' \
	        -e 's|[@]CORE_LIBS@|$(OPENCL_LIBS) $(PTHREAD_FLAGS) $(LIBS)|' \
	        -e 's|[@]IO_DEPS_LIBS@|$(IO_DEPS_LIBS)|' -e 's|[@]CLBLAST_LIBS@|$(CLBLAST_LIBS)|' \
	        -e 's|[@]MPI_CFLAGS@|$(MPI_CFLAGS) $(MPI_WITHOUT_CXX)|' -e 's|[@]MPI_LIBS@|$(MPI_LIBS)|' \
	        $(srcdir)/$$template >"$$file" && chmod 644 "$$file" || exit; \
	done

uninstall-cmake:
	for template in $(cmake_templates); do \
	    rm -f '$(DESTDIR)$(cmakedir)'/`basename $$template .in`; \
	done
