// The NVML of the guests. It knows which GPUs there are, and says that the link of each is Gen4 x16.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include "gpus.h"

#include <nvml.h>

// A handle is a GPU's index plus one. A null handle would look like none.
static int indexOf(nvmlDevice_t device) {
    long handle;
    memcpy(&handle, &device, sizeof handle);
    return handle - 1;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    long handle = index + 1;
    memcpy(device, &handle, sizeof handle);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) { return NVML_SUCCESS; }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }
const char *nvmlErrorString(nvmlReturn_t result) { return "the lab's NVML does not know"; }

static nvmlReturn_t answer(unsigned *where, unsigned value) {
    *where = value;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) { return answer(count, countGPUs()); }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *gen) { return answer(gen, 4); }
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned *gen) { return answer(gen, 4); }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *width) { return answer(width, 16); }
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *width) { return answer(width, 16); }

// Every byte of an emulated GPU's UUID is 0xe0 plus its index.
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
    snprintf(uuid, length, "GPU-e_e_e_e_-e_e_-e_e_-e_e_-e_e_e_e_e_e_");
    for (char *blank; (blank = strchr(uuid, '_'));) *blank = '0' + indexOf(device);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    sscanf(addressOfGPU(indexOf(device)), "%x:%x:%x", &pci->domain, &pci->bus, &pci->device);
    return NVML_SUCCESS;
}
