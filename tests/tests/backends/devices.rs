//! HCCL and NCCL, against the doubles in `tests/doubles`.

use crate::setup::Setup;
use crate::{assert_all_fail, assert_all_succeed, conforms, conforms_on};

const OPTIONAL_IN_CANN: &str = "aclsysGetCANNVersion aclrtStreamQuery aclrtSynchronizeStreamWithTimeout \
    aclrtStreamAbort aclrtDestroyStreamForce aclGetRecentErrMsg HcclBatchSendRecv HcclAlltoAllV \
    HcclGetCommAsyncError HcclGetErrorString";
/// The stage is allocated once, and all is given back.
const TIDY: &str = "double: 0 left, of 2 allocations";

#[track_caller]
fn assert_uses(setup: &Setup, functions: &[&str]) {
    let log = conforms_on(setup, 3);
    assert!(functions.iter().chain([&TIDY]).all(|name| log.contains(name)), "{log}");
}

#[test]
fn hccl_conforms() {
    conforms(&Setup::hccl(""));
}

#[test]
fn nccl_conforms() {
    conforms(&Setup::nccl(""));
}

#[test]
fn each_layout_and_chip_has_a_way() {
    assert_uses(&Setup::split_hccl(), &["HcclBroadcast", "HcclAllGather", "HcclBatchSendRecv"]);
    assert_uses(&Setup::hccl("").with("DOUBLE_CHIP", "310P"), &["HcclAlltoAllV"]);
    assert_uses(&Setup::hccl("HcclBatchSendRecv"), &["HcclAlltoAllV", "HcclSend"]);
    assert_uses(&Setup::hccl(OPTIONAL_IN_CANN), &["HcclSend", "aclrtSynchronizeStream\n"]);
    assert_uses(&Setup::nccl("ncclGetLastError"), &["ncclBroadcast", "ncclAllGather", "ncclSend"]);
    assert_uses(&Setup::nccl("").with("NCCL_COMM_BLOCKING", "0"), &["ncclSend"]);

    let helpless = Setup::hccl("HcclAlltoAllV").with("DOUBLE_CHIP", "310P");
    assert_all_fail(&helpless.run(2, ""), None, &["no way to exchange data"]);
    assert_all_fail(&Setup::hccl("HcclSend").run(2, ""), None, &["has no function HcclSend"]);
}

#[test]
fn ranks_with_different_releases_use_what_all_have() {
    let ended = Setup::hccl("").run_with((1, Setup::hccl(OPTIONAL_IN_CANN)), 3, "conform");
    assert_all_succeed(&ended, "hccl");
    assert!(!ended[0].errors.contains("HcclBatchSendRecv"));
}

#[test]
fn pytorchs_runtime_is_left_running() {
    for setup in [Setup::hccl(""), Setup::nccl("")] {
        let ended = setup.with("DOUBLE_TORCH", "1").run(2, "");
        assert_all_succeed(&ended, setup.name);
        assert!(ended.iter().all(|rank| rank.errors.contains(TIDY)), "{ended:#?}");
    }
}

#[test]
fn each_rank_takes_the_device_of_its_local_rank_unless_told() {
    for setup in [Setup::hccl(""), Setup::nccl("")] {
        let verbose = setup.with("PINC_LOG", "debug");
        let ended = verbose.run_with((0, verbose.with("LOCAL_RANK", "5")), 2, "");
        assert!(ended[0].errors.contains("device 5") && ended[1].errors.contains("device 1"));
        let ended = setup.run_with((1, setup.with("PINC_DEVICE", "8")), 2, "");
        assert_all_fail(&ended, None, &["on rank 1", "needs device 8, and sees 8 devices"]);
        let ended = setup.with("DOUBLE_DEVICES", "2").run(3, "");
        assert_all_fail(&ended, None, &["device 0 of 2, and each rank needs its own"]);
    }
}

/// Fails each function in turn on rank 0: at start-up, or from its 8th call on.
fn every_failure_reaches_every_rank(setup: &Setup, at_start: &str, later: &str) {
    let plans = at_start.split(' ').map(|it| (it, 1)).chain(later.split(' ').map(|it| (it, 8)));
    for (function, first) in plans {
        let faulty = setup.with("DOUBLE_FAIL", format!("{function}:{first}:2"));
        let ended = setup.run_with((0, faulty), 3, "conform");
        let name = function.trim_end_matches("_v2").trim_end_matches("WithTimeout");
        assert_all_fail(&ended, None, &["failed on rank 0", &format!("{name}: error 2")]);
        assert!(ended[0].errors.contains("double: 0 left"), "{ended:#?}");
        assert!(!ended[0].errors.contains('\x1b'));
    }
}

#[test]
fn every_failure_of_hccl_reaches_every_rank() {
    every_failure_reaches_every_rank(
        &Setup::hccl(""),
        "aclInit aclrtGetDeviceCount aclrtSetDevice aclrtCreateStream aclrtMalloc HcclGetRootInfo \
         HcclCommInitRootInfo",
        "aclrtMemcpy HcclBroadcast HcclAllGather HcclBatchSendRecv HcclGetCommAsyncError \
         aclrtStreamQuery aclrtSynchronizeStreamWithTimeout",
    );
}

#[test]
fn every_failure_of_nccl_reaches_every_rank() {
    every_failure_reaches_every_rank(
        &Setup::nccl(""),
        "cuInit cuDeviceGetCount cuDeviceGet cuDevicePrimaryCtxRetain cuCtxSetCurrent \
         cuStreamCreate cuMemAlloc_v2 ncclGetUniqueId ncclCommInitRank",
        "cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuStreamQuery cuStreamSynchronize ncclSend \
         ncclRecv ncclGroupStart ncclGroupEnd ncclBroadcast ncclAllGather ncclCommGetAsyncError",
    );
}

#[test]
fn a_rank_that_dies_or_hangs_in_the_library_releases_the_others() {
    for (setup, init, function) in [
        (Setup::hccl(""), "HcclCommInitRootInfo", "HcclAllGather"),
        (Setup::hccl(OPTIONAL_IN_CANN), "HcclCommInitRootInfo", "HcclAllGather"),
        (Setup::nccl(""), "ncclCommInitRank", "ncclAllGather"),
    ] {
        for plan in [format!("{init}:1:die"), format!("{function}:2:die")] {
            let ended = setup.run_with((1, setup.with("DOUBLE_FAIL", &plan)), 3, "conform");
            assert_all_fail(&ended, Some(1), &["rank 1 died"]);
            // No thread is left within the library, where it can be asked without blocking.
            let may_block = plan.starts_with(init) || !ended[0].errors.contains("StreamQuery");
            assert!(may_block || ended[0].errors.contains("double: 0 left"), "{ended:#?}");
        }
        let hasty = setup.with("PINC_TIMEOUT", "4");
        let frozen = hasty.with("DOUBLE_FAIL", format!("{function}:1:hang"));
        assert_all_fail(&hasty.run_with((1, frozen), 3, ""), None, &["waited", "(Timeout)"]);
    }
}
