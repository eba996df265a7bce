//! All that a rank decodes from the network: the bootstrap's messages, frames and notices.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| pinc_core::comm::internal::decode_any(bytes));
