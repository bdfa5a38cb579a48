//! Changes to lines of JSON that leave them JSON.
//!
//! Nearly every change that libFuzzer makes by itself breaks the syntax, and so tests nothing but
//! the JSON parser.

use std::ops::Range;

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

/// One change in this many is left to libFuzzer, so that broken syntax is tested too.
const RAW_CHANGE_ODDS: u32 = 5;
/// A string may grow by this many bytes in one change, or be repeated this many times.
const MOST_GROWTH: usize = 64;
/// serde_json writes JSON of any depth, and reads no more than 127 levels.
const NEARLY_TOO_DEEP: Range<usize> = 120..127;

/// Changes the first `size` bytes of `data`, and returns their new number. New keys and strings
/// are taken from `dictionary`, which is in libFuzzer's format.
pub fn mutate_json_lines(
    data: &mut [u8],
    size: usize,
    max_size: usize,
    seed: u32,
    dictionary: &str,
) -> usize {
    let mut mutator = Mutator {
        random: Rng::with_seed(seed.into()),
        dictionary,
    };
    if mutator.random.u32(..RAW_CHANGE_ODDS) > 0
        && let Some(changed) = mutator.change_text(&String::from_utf8_lossy(&data[..size]))
        && changed.len() <= max_size
    {
        data[..changed.len()].copy_from_slice(changed.as_bytes());
        return changed.len();
    }
    fuzzer_mutate(data, size, max_size)
}

struct Mutator<'a> {
    random: Rng,
    dictionary: &'a str,
}

impl Mutator<'_> {
    /// `None` if it chose to change the JSON of a line that has none.
    fn change_text(&mut self, text: &str) -> Option<String> {
        let mut lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
        let chosen = self.random.usize(..lines.len());
        let other = self.random.usize(..lines.len());
        match self.random.u32(..12) {
            0 => drop(lines.remove(chosen)),
            1 => lines.insert(other, lines[chosen].clone()),
            2 => lines.swap(chosen, other),
            _ => lines[chosen] = self.change_line(&lines[chosen], &lines[other])?,
        }
        Some(lines.join("\n"))
    }

    /// The change may copy a value from `other_line`.
    fn change_line(&mut self, line: &str, other_line: &str) -> Option<String> {
        let (prefix, mut root) = split_line(line)?;
        let mut donor = split_line(other_line).map_or_else(|| root.clone(), |(_, value)| value);
        let value = self.pick(&mut root);
        match self.random.u32(..32) {
            0..5 => *value = self.pick(&mut donor).take(),
            5..10 => *value = self.new_value(),
            10 => self.nest_deeply(value),
            _ => self.change_within_type(value),
        }
        Some(format!("{prefix}{root}"))
    }

    /// `value` itself, or something at any depth in it.
    fn pick<'v>(&mut self, value: &'v mut Value) -> &'v mut Value {
        let count = match value {
            Value::Array(items) => items.len(),
            Value::Object(fields) => fields.len(),
            _ => 0,
        };
        if count == 0 || self.random.u32(..6) == 0 {
            return value;
        }
        let index = self.random.usize(..count);
        match value {
            Value::Object(fields) => self.pick(fields.values_mut().nth(index).unwrap()),
            list => self.pick(&mut list[index]),
        }
    }

    fn nest_deeply(&mut self, value: &mut Value) {
        for _ in 0..self.random.usize(NEARLY_TOO_DEEP) {
            *value = Value::Array(vec![value.take()]);
        }
    }

    fn change_within_type(&mut self, value: &mut Value) {
        match value {
            Value::Null => *value = self.new_value(),
            Value::Bool(flag) => *flag = !*flag,
            Value::Number(_) => *value = self.new_number(),
            Value::String(text) => *text = self.change_string(text),
            Value::Array(items) if items.is_empty() => items.push(self.new_value()),
            Value::Array(items) => {
                let index = self.random.usize(..items.len());
                if self.random.bool() {
                    items.push(items[index].clone());
                } else {
                    items.remove(index);
                }
            }
            Value::Object(fields) => {
                if self.random.bool() {
                    fields.insert(self.word(), self.new_value());
                } else if let Some(key) = self.random.choice(fields.keys()).cloned() {
                    fields.remove(&key);
                }
            }
        }
    }

    fn change_string(&mut self, text: &str) -> String {
        match self.random.u32(..5) {
            0 => self.word(),
            1 => text.to_owned() + &self.word(),
            2 => text.repeat(self.random.usize(..MOST_GROWTH)),
            _ => {
                let room = text.len() + MOST_GROWTH;
                let mut bytes = text.as_bytes().to_vec();
                bytes.resize(room, 0);
                let size = fuzzer_mutate(&mut bytes, text.len(), room);
                String::from_utf8_lossy(&bytes[..size]).into_owned()
            }
        }
    }

    fn new_value(&mut self) -> Value {
        match self.random.u32(..8) {
            0 => Value::Null,
            1 => json!(self.random.bool()),
            2 => self.new_number(),
            3 => json!([]),
            4 => json!({}),
            5 => json!("é語🦀\u{1b}\u{202e}\n"),
            _ => json!(self.word()),
        }
    }

    fn new_number(&mut self) -> Value {
        match self.random.u32(..10) {
            0 => json!(
                self.random
                    .choice([u64::MAX, u64::MAX >> 1, u64::MAX >> 32])
            ),
            1 => json!(self.random.choice([-1.0, 0.5, 1e-300, f64::MAX, f64::MIN])),
            2..6 => json!(self.random.u64(..20)),
            // Every order of magnitude is as likely as any other.
            _ => json!(self.random.u64(..) >> self.random.u32(..u64::BITS)),
        }
    }

    fn word(&mut self) -> String {
        let lines: Vec<&str> = self.dictionary.lines().collect();
        let line = self.random.choice(lines).unwrap_or_default();
        line.trim_matches('"').to_owned()
    }
}

/// What comes before the line's JSON object, such as `data: `, and that object.
fn split_line(line: &str) -> Option<(&str, Value)> {
    let (prefix, json) = line.split_at(line.find('{')?);
    Some((prefix, serde_json::from_str(json).ok()?))
}
