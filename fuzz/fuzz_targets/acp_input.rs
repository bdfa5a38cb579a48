//! Lines from an editor that speaks the Agent Client Protocol.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|data: &[u8]| {
    for line in data.split(|&byte| byte == b'\n') {
        throughline_fuzzing::check_acp_line(line);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let dictionary = include_str!("../dictionaries/acp_input.dict");
    throughline_fuzz::mutate_json_lines(data, size, max_size, seed, dictionary)
});
