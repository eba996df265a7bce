/* A double of CUDA's driver. A context is its device's number, plus one. */
#include "device.h"

int cuInit(unsigned flags) {
    ENTER;
    return runtime_users = 1, flags != 0;
}

int cuGetErrorString(int code, const char **text) {
    return *text = code == 2 ? "out of memory" : "some error", 0;
}

int cuDeviceGetCount(int *count) {
    ENTER;
    return *count = device_count(), runtime_users ? 0 : 3;
}

int cuDeviceGet(int *device, int ordinal) {
    ENTER;
    return *device = ordinal, ordinal < device_count() ? 0 : 101;
}

int cuDevicePrimaryCtxRetain(intptr_t *context, int device) {
    ENTER;
    return retain_device(device), *context = device + 1, 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    ENTER;
    return release_device(device), 0;
}

int cuCtxSetCurrent(intptr_t context) {
    ENTER;
    return current_device = context - 1, 0;
}

int cuStreamCreate(Stream **stream, unsigned flags) {
    ENTER;
    RULE(flags == 1, "the stream would wait for the program's default stream");
    return *stream = create_stream(), 0;
}

int cuStreamQuery(Stream *stream) {
    ENTER;
    return synchronize(stream, 0) ? 0 : 600;
}

int cuStreamSynchronize(Stream *stream) {
    ENTER;
    RULE(synchronize(stream, 0), "this wait could last for ever");
    return 0;
}

int cuStreamDestroy_v2(Stream *stream) {
    ENTER;
    return destroy_stream(stream, 1), 0;
}

int cuMemAlloc_v2(void **address, size_t len) {
    ENTER;
    return *address = allocate(len), 0;
}

int cuMemFree_v2(void *address) {
    ENTER;
    return deallocate(address), 0;
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t len, Stream *stream) {
    ENTER;
    return begin_work(stream, NULL), add_copy(reach(to, len), from, len), 0;
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t len, Stream *stream) {
    ENTER;
    return begin_work(stream, NULL), add_copy(to, reach(from, len), len), 0;
}
