/* A double of ACL, Ascend's runtime. */
#include <string.h>

#include "device.h"

int aclInit(const char *configuration) {
    ENTER;
    RULE(!configuration, "a configuration");
    return runtime_users++ ? 100002 : 0;
}

int aclFinalize(void) { violation("aclFinalize ends ACL for all its users"); }

int aclFinalizeReference(void) { violation("ACL cannot be started anew with torch_npu's settings"); }

int aclsysGetCANNVersion(int package, char *record) {
    RULE(package == 0, "the package %d", package);
    return memset(record, 0, 512), strcpy(record, "8.1.RC1"), 0;
}

const char *aclGetRecentErrMsg(void) { return "EE1001: the double\033[2J says no\n"; }

int aclrtGetDeviceCount(uint32_t *count) {
    ENTER;
    return *count = device_count(), runtime_users ? 0 : 100001;
}

int aclrtSetDevice(int32_t device) {
    ENTER;
    return retain_device(current_device = device), 0;
}

int aclrtResetDevice(int32_t device) {
    ENTER;
    return release_device(device), current_device = -1, 0;
}

int aclrtCreateStream(Stream **stream) {
    ENTER;
    return *stream = create_stream(), 0;
}

int aclrtStreamQuery(Stream *stream, int *status) {
    ENTER;
    return *status = !synchronize(stream, 0), 0;
}

int aclrtSynchronizeStream(Stream *stream) {
    ENTER;
    return !synchronize(stream, -1);
}

int aclrtSynchronizeStreamWithTimeout(Stream *stream, int32_t milliseconds) {
    ENTER;
    RULE(milliseconds == -1 || milliseconds > 0, "a time-out of %d", milliseconds);
    return synchronize(stream, milliseconds) ? 0 : 507046;
}

int aclrtDestroyStream(Stream *stream) {
    ENTER;
    return destroy_stream(stream, 0), 0;
}

int aclrtDestroyStreamForce(Stream *stream) {
    ENTER;
    return destroy_stream(stream, 1), 0;
}

int aclrtStreamAbort(Stream *stream) {
    ENTER;
    return abort_stream(stream), 0;
}

int aclrtMalloc(void **address, size_t len, int policy) {
    ENTER;
    RULE(policy >= 0 && policy <= 2, "the policy %d", policy);
    RULE(comms > 0, "Atlas 300I Duo wants its communicator before any memory");
    return *address = allocate(len), 0;
}

int aclrtFree(void *address) {
    ENTER;
    return deallocate(address), 0;
}

/* It does not wait for the stream. */
int aclrtMemcpy(void *to, size_t room, const void *from, size_t len, int kind) {
    ENTER;
    RULE(len <= room && (kind == 1 || kind == 2), "a copy of %zu bytes of kind %d", len, kind);
    require_idle(kind == 1 ? to : from);
    memcpy(kind == 1 ? reach(to, room) : to, kind == 2 ? reach(from, len) : from, len);
    return 0;
}
