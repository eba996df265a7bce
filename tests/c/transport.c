/* What pinc_comm_create refuses, and when it releases a transport. own_transport.c has a real one. */
#include "expect.h"

static int released;

static int exchange(void *context, PINC_Exchange *it) {
    CHECK(context == &released && !released && it->nsends == it->nreceives);
    if (it->nsends > 0) memcpy(it->receives->data, it->sends->data, it->sends->len);
    return 0;
}

static void abort_channel(void *context, uint64_t channel, int code, const char *message) {
    (void)context, (void)channel, (void)code, (void)message;
}

static void release(void *context) { ++*(int *)context; }

int main(void) {
    const char *name;
    int nc;
    PINC_Comm comm;
    PINC_Transport good = {sizeof good, "own", 0, 1, 0, &released, exchange, abort_channel, release};
    struct {
        PINC_Transport known;
        long later;
    } longer = {good, 1};
    PINC_Transport bad = good;
    FAILS(pinc_comm_create(NULL, &comm), NC_EINVAL);
    FAILS((bad.struct_size = 8, pinc_comm_create(&bad, &comm)), NC_EINVAL);
    FAILS((bad = good, bad.rank = 1, pinc_comm_create(&bad, &comm)), NC_EINVAL);
    FAILS((bad = good, bad.abort = NULL, pinc_comm_create(&bad, &comm)), NC_EINVAL);
    longer.known.struct_size = sizeof longer;
    FAILS(pinc_comm_create(&longer.known, &comm), NC_EINVAL);
    SAYS("a later libpinc");

    OK(pinc_comm_create(&good, &comm));
    CHECK(!pinc_comm_backend(comm, &name) && !strcmp(name, "own"));
    OK(ncmpix_create(comm, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    CHECK(!pinc_comm_free(&comm) && !released);
    CHECK(!ncmpix_close(nc) && released == 1);
    return 0;
}
