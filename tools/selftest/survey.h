/* What a bug report needs to know of the machine, and which devices there are to check. */
#ifndef TOOLS_SELFTEST_SURVEY_H
#define TOOLS_SELFTEST_SURVEY_H

#include <dim0/dim0.h>

typedef struct survey {
    d0_device_info *selected; /* those that started; the caller frees it */
    int count;
    bool has_lost_some;
} survey;

/* Reports the facts, and then as a check whether the selected devices open. */
survey survey_machine(double timeout);

#endif
