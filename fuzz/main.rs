//! Gives libFuzzer's inputs to the parser that `PARSER` names. `run` builds and starts it.

#![no_main]

mod files;
mod numbers;
mod rpc;
mod text;

use std::{env, sync::LazyLock};

use worsted::formats::trace::Format;

/// The most memory that one input may have in use at once.
const MAX_BYTES: u64 = 16 << 20;

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| match env::var("PARSER").unwrap_or_default().as_str() {
    "frame" => rpc::frame,
    "login" => rpc::login,
    "token_file" => rpc::token_file,
    "shell_text" => rpc::shell_text,
    "values" => text::values,
    "xml" => text::xml,
    "framework" => text::framework,
    "calls" => text::calls,
    "fuzz_script" => text::fuzz_script,
    "site" => files::site,
    "nodes" => files::nodes,
    "rumen" => files::rumen,
    "apps" => |bytes| files::trace(Format::Apps, bytes),
    "sls" => |bytes| files::trace(Format::Sls, bytes),
    "swim" => |bytes| files::trace(Format::Swim, bytes),
    "synth" => |bytes| files::trace(Format::Synth, bytes),
    other => panic!("there is no parser {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let used = allocation_counter::measure(|| PARSER(bytes)).bytes_max;
    assert!(used <= MAX_BYTES, "{} bytes of input took {used} bytes of memory", bytes.len());
});

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, room: usize, seed: u32| {
    let changed = seed.is_multiple_of(2).then(|| numbers::with_edge(&buffer[..size], seed as usize / 2)).flatten();
    match changed.filter(|changed| changed.len() <= room) {
        Some(changed) => {
            buffer[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, room),
    }
});
