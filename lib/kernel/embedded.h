/* The files of cl/, which the build turns into strings. */
#ifndef D0I_KERNEL_EMBEDDED_H
#define D0I_KERNEL_EMBEDDED_H

extern const char d0i_cl_base[], d0i_cl_tree[], d0i_cl_operation[], d0i_cl_fold[], d0i_cl_random[];
extern const char d0i_cl_element[], d0i_cl_map[], d0i_cl_long_rows[], d0i_cl_lanes[];
extern const char d0i_cl_rows[], d0i_cl_team[], d0i_cl_probe[], d0i_cl_take[];
extern const char d0i_cl_latch[], d0i_cl_piece[], d0i_cl_cpu_fused[], d0i_cl_cpu_intel[];
extern const char d0i_cl_cpu_evaluate[], d0i_cl_cpu_short_rows[], d0i_cl_cpu_search[];
extern const char d0i_cl_gpu_evaluate[], d0i_cl_gpu_short_rows[], d0i_cl_gpu_search[];
extern const char d0i_cl_cpu_columns[], d0i_cl_gpu_columns[];

#endif
