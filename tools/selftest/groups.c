/* Every group of checks, in the order in which they run. */
#include "check.h"

extern const check form_checks[], reduction_checks[], number_checks[], random_checks[],
    data_checks[], loop_checks[], speed_checks[];

const check_group check_groups[] = {
    {"form", form_checks},     {"reduce", reduction_checks},
    {"number", number_checks}, {"random", random_checks},
    {"data", data_checks},     {"loop", loop_checks},
    {"speed", speed_checks},   {NULL, NULL},
};
