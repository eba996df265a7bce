//! Slurm's lists of nodes.

#![no_main]

libfuzzer_sys::fuzz_target!(|list: &str| {
    if let Some(host) = pinc_core::comm::internal::first_node(list) {
        assert!((1..=list.len()).contains(&host.len()) && !host.contains([',', '[', ']']));
    }
});
