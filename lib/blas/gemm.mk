## The products of the CPU shape.
libdim0_blas_la_SOURCES += lib/blas/cpu_gemm.c lib/blas/cpu_plan.c lib/blas/cpu_plan.h
blas_cl_files += \
	$(srcdir)/cl/blas/gemm.cl \
	$(srcdir)/cl/blas/gemm_parts.cl \
	$(srcdir)/cl/blas/gemm_rows.cl \
	$(srcdir)/cl/blas/gemm_tiles.cl
