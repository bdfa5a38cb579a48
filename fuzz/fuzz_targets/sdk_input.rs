//! Lines from a program that uses the Agent SDK.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|data: &[u8]| {
    for line in data.split(|&byte| byte == b'\n') {
        throughline_fuzzing::check_sdk_line(line);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let dictionary = include_str!("../dictionaries/sdk_input.dict");
    throughline_fuzz::mutate_json_lines(data, size, max_size, seed, dictionary)
});
