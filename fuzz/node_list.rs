//! Slurm's lists of nodes.

#![no_main]

libfuzzer_sys::fuzz_target!(|list: &str| {
    for host in pinc_core::comm::internal::nodes(list, 64).into_iter().flatten() {
        assert!((1..=list.len()).contains(&host.len()) && !host.contains([',', '[', ']']));
    }
});
