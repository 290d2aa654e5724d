// KERNELLAB_GPUS lists the PCI devices that stand in for GPUs, as in "0000:21:00.0,0000:41:00.0".
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ADDRESS_LENGTH = sizeof "0000:21:00.0" - 1 };

static inline int countGPUs(void) { return (strlen(getenv("KERNELLAB_GPUS")) + 1) / (ADDRESS_LENGTH + 1); }

// The address runs on into those that follow it.
static inline const char *addressOfGPU(int index) { return getenv("KERNELLAB_GPUS") + index * (ADDRESS_LENGTH + 1); }
