// Stands in for the driver's two libraries. NVML knows only the first GPU, and not its temperature.
#include <string.h>

enum { SUCCESS, NOT_SUPPORTED = 3, NOT_FOUND = 6 };

struct memory {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

int cuDeviceGet(int *device, int number) { return *device = number, SUCCESS; }
int cuDeviceGetUuid(char *uuid, int device) { return memset(uuid, 0x11 + device, 16), SUCCESS; }
int cuDeviceGetName(char *name, int length, int device) { return strcpy(name, device ? "Second GPU" : "First GPU"), SUCCESS; }

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlSystemGetDriverVersion(char *version, unsigned length) { return strcpy(version, "580.0"), SUCCESS; }
int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) { return *milliwatts = 250000, SUCCESS; }
int nvmlDeviceGetClockInfo(void *device, int clock, unsigned *mhz) { return *mhz = 1000 * clock, SUCCESS; }
int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *celsius) { return NOT_SUPPORTED; }
int nvmlDeviceGetMemoryInfo_v2(void *device, struct memory *memory) { return memory->used = 1 << 30, SUCCESS; }

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    *device = (void *)uuid;
    return strcmp(uuid, "GPU-11111111-1111-1111-1111-111111111111") ? NOT_FOUND : SUCCESS;
}
