#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| worsted_fuzz::login(bytes));
