/* Sharing out a machine's devices and cores among the ranks that run on it. */
#ifndef D0I_DEVICE_NEIGHBOURS_H
#define D0I_DEVICE_NEIGHBOURS_H

#include "device/peers.h"
#include "device/selection.h"

/* Collective. Drops the picks that go to other ranks, and cuts down those that are shared. */
d0_status d0i_share_with_neighbours(selection *chosen, peers *others);

#endif
