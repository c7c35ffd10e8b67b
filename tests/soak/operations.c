#include "operations.h"

#define READS(function, weight)                                                                    \
    {                                                                                              \
#function, function, weight, false, false                                                  \
    }
#define WRITES(function, weight)                                                                   \
    {                                                                                              \
#function, function, weight, true, false                                                   \
    }
#define CONTENDS(function, weight, writes)                                                         \
    {                                                                                              \
#function, function, weight, writes, true                                                  \
    }

const operation operations[] = {
    READS(make_array, 6),
    READS(make_view, 3),
    READS(place_array, 2),
    READS(take_rows, 2),
    READS(change_weights, 1),
    READS(read_array_rows, 14),
    WRITES(write_rows, 6),
    READS(flush_array, 4),
    WRITES(acquire_array, 4),
    READS(send_to_sink, 2),
    WRITES(advance_array, 8),
    WRITES(advance_repeatedly, 2),
    WRITES(fill_rows, 2),
    WRITES(copy_rows, 5),
    WRITES(mix_rows, 6),
    READS(map_array, 4),
    WRITES(map_into_rows, 2),
    READS(reduce_array, 8),
    WRITES(launch_raw, 2),
    READS(sum_rows, 3),
    WRITES(scan_rows, 3),
    WRITES(run_loop, 3),
    READS(run_tasks, 1),
    CONTENDS(add_to_tally, 4, false),
    CONTENDS(read_tally, 2, false),
    CONTENDS(copy_constant, 3, true),
    CONTENDS(advance_stripe, 4, false),
    READS(wait_for_work, 2),
};

const int operation_count = COUNT_OF(operations);
