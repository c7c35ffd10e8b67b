#include "array/split.h"

static int64_t cut_at(int64_t rows, long double weight_before, long double weight)
{
    if (weight_before >= weight)
        return rows;
    return smaller(rows, (int64_t)((long double)rows * weight_before / weight + 0.5L));
}

range d0i_split_share(const d0_runtime *runtime, range rows, int index, bool float64)
{
    long double sums[3] = {0}; /* before the device, up to it, in all */
    for (int i = 0; i < runtime->device_count; i++) {
        const double weight = d0i_device_weight(&runtime->devices[i], float64);
        for (int sum = i < index ? 0 : i == index ? 1 : 2; sum < 3; sum++)
            sums[sum] += weight;
    }
    return (range){rows.first + cut_at(range_length(rows), sums[0], sums[2]),
                   rows.first + cut_at(range_length(rows), sums[1], sums[2])};
}

device *d0i_split_primary(d0_runtime *runtime, bool float64)
{
    for (int i = 0; i < runtime->device_count; i++)
        if (d0i_device_weight(&runtime->devices[i], float64) > 0)
            return &runtime->devices[i];
    /* One that never started may have no limits to plan by. */
    for (int i = 0; i < runtime->device_count; i++)
        if (runtime->devices[i].context)
            return &runtime->devices[i];
    return &runtime->devices[0];
}

void d0i_split_ranks(int64_t *cuts, const d0_runtime *runtime, int64_t rows)
{
    const int ranks = runtime->transport.rank_count;
    long double total = 0;
    long double before = 0;
    for (int rank = 0; rank < ranks; rank++)
        total += runtime->rank_weights[rank];
    cuts[0] = 0;
    for (int rank = 0; rank < ranks; rank++) {
        before += runtime->rank_weights[rank];
        cuts[rank + 1] = cut_at(rows, before, total);
    }
}
